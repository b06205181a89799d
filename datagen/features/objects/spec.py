"""How an arm's images become objects: the `objects:` section of an experiment."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from datagen.common import plugins
from datagen.common.errors import UserError
from datagen.common.records import Config
from datagen.protocol.symbols import Symbols

VERSION = 2
"""Of the feature `objects`. Raise it when the same objects give other rows."""
VIEWS_VERSION = 1
"""Raise it when the same objects give other values in a built-in view."""
EDITION = 3
"""Of the built-in finders and views. Unlike with a version, a saved model goes on with the one that it had.

Edition 2 records each image's frame, takes a thin outline's colour from its ink, and lets a detector find nothing.
Edition 3 parts outlines that touch or lie within one another, measures and relates silhouettes, and tells words
apart by `strokes` too.
"""
UNITS = 1000
"""Places are whole thousandths of the image's longer side, from its top left corner."""
MOST_VIEWS, MOST_WORDS = 6, 16

CLUSTERED, CUE, WORDS = "objects.view.", "objects.cue.", "objects.words."
"""How the name of a view's array starts: where its clusters are concepts, where it only helps to tell words
apart, and where it holds the words' scores."""
GIVEN, MEASURE, PROPERTY, RELATION = (
    f"objects.{sort}." for sort in ("given", "measure", "property", "relation")
)
"""The same for facts that nobody has to learn. `rows` describes them."""
OUTLINE_MEASURES = ("elongation", "convexity", "corners", "gap")
TOUCHING, INSIDE = "outline_touching", "outline_inside"
LIKENESSES = tuple(
    f"outline_like{size}{motion}" for size in ("", "_scaled") for motion in ("", "_turned", "_mirrored")
)
FRAME = "objects.frame"
"""The array of each image's width and height, in `UNITS`."""

_FINDERS = {
    "plain": "datagen.features.objects.finders.plain:Plain",
    "detector": "datagen.features.objects.finders.detector:Detector",
}
_VIEWS = {
    "colour": "datagen.features.objects.views.ink:Colour",
    "shape": "datagen.features.objects.views.geometry:Silhouette",
    "size": "datagen.features.objects.views.geometry:Size",
    "perspective": "datagen.features.objects.views.geometry:SizeInPerspective",
    "fill": "datagen.features.objects.views.ink:Fill",
    "strokes": "datagen.features.objects.views.strokes:Strokes",
    "look": "datagen.features.objects.views.look:Look",
}
_VIEW_NAME = re.compile(r"[a-z][a-z0-9_]{0,29}")
_KEPT_NAMES = {"crop", "count", "unknown"}

Role = Literal["finder", "look", "words"]


class Objects(BaseModel):
    """With any of these keys, an arm's features describe each image's objects, and not the whole image."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    finder: str = Field(
        "plain", description="`plain` for drawings, `detector` for renders and photographs, or your own."
    )
    model: str | None = Field(None, description="The finder's model. That of `detector` is OWL-ViT.")
    prompts: Annotated[tuple[str, ...], Field(min_length=1, max_length=32)] | None = Field(
        None, description="What a detector looks for. The default is `a photo of an object`."
    )
    options: Config = Field({}, description="Other keywords of the finder's constructor.")
    batch: int | None = Field(
        None,
        ge=1,
        le=64,
        description="How many images the finder gets at once. The default is 1, and 16 on a GPU.",
    )
    most: int = Field(48, ge=1, le=256, description="An image with more objects is left out.")
    views: tuple[str, ...] | None = Field(
        None,
        description="Any of `colour`, `shape`, `size`, `fill`, `perspective`, `strokes`, `look` and your own. "
        "`plain` has the first four, and `detector` has `colour` and `perspective`, with `look` unless there are "
        "words.",
    )
    look_model: str = Field("facebook/dinov2-small", description="The backbone of the view `look`.")
    look_size: int = Field(
        98, ge=1, le=1024, description="The side of the crops that it is shown, in pixels."
    )
    words: dict[str, tuple[str, ...]] = Field(
        {}, description="Views with named concepts, such as `{shape: [cube, sphere, cylinder]}`."
    )
    words_model: str = Field(
        "google/siglip-base-patch16-224",
        description="The image-text model that scores crops against the words.",
    )
    words_prompt: str = Field(
        "a photo of a {name}.", description="The sentence in which it is shown each word."
    )
    words_sample: int = Field(
        32, ge=1, le=1024, description="How many objects of each task or class it scores."
    )
    labels: str | None = Field(
        None, description="A table of labelled objects, as `orchestrator objects` writes."
    )
    crops: bool = Field(
        False,
        description="Also send each object alone through the arm's backbone, which is otherwise not used.",
    )

    @field_validator("prompts", "views", mode="before")
    @classmethod
    def _read_single_value(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("words_prompt")
    @classmethod
    def _check_prompt(cls, prompt: str) -> str:
        if "{name}" not in prompt:
            raise ValueError("put {name} where the word belongs, as in 'a photo of a {name}.'")
        return prompt

    @field_validator("words", mode="before")
    @classmethod
    def _check_words(cls, words: Any) -> Any:
        for view, view_words in words.items() if isinstance(words, dict) else ():
            if not isinstance(view_words, list | tuple) or not all(
                isinstance(word, str | int) for word in view_words
            ):
                raise ValueError(f"give `{view}` a list of words, such as [cube, sphere]")
            if any(isinstance(word, bool) for word in view_words):
                raise ValueError(f"put the words of `{view}` in quotes")
        if not isinstance(words, dict):
            return words
        read = {view: tuple(str(word).strip() for word in listed) for view, listed in words.items()}
        check_words(read)
        return read

    @model_validator(mode="after")
    def _check_views(self) -> Self:
        names = [view_name(view) for view in self.views or ()]
        if len(set(names)) < len(names):
            raise ValueError(f"`views` has two that are called {max(names, key=names.count)}. Keep one")
        for view, name in zip(self.views or (), names, strict=True):
            if view not in _VIEWS and (name in _VIEWS or not _is_view_name(name)):
                raise ValueError(f"`views`: {view} cannot be called {name!r}. Give its class another name")
        return self

    @property
    def is_built_in(self) -> bool:
        return self.finder in _FINDERS or plugins.is_ours(self.finder_target.partition(":")[0])

    @property
    def finder_target(self) -> str:
        """`package.module:Name`"""
        return plugins.locate(self.finder, _FINDERS, "finder")

    @property
    def own_views(self) -> list[str]:
        """A user's, each as `package.module:Name`."""
        return [view_target(view) for view in self.views or () if view not in _VIEWS]

    def finder_class(self) -> type:
        found = plugins.load(self.finder_target)
        if not _defines(found, "find", "__call__"):
            raise UserError(f"{self.finder!r} is no object finder. Make it a class with `find(images)`.")
        return found

    def finder_model(self) -> str | None:
        """`model`, or else the default of the finder's constructor."""
        default = getattr(inspect.signature(self.finder_class()).parameters.get("model"), "default", None)
        return self.model or (default if isinstance(default, str) else None)

    def finder_code(self) -> list[int | str]:
        finder = self.finder_class()
        if not self.is_built_in:
            return [plugins.source_hash(finder)]
        return [finder.version] if hasattr(finder, "version") else []

    def code(self) -> list[int | str]:
        """What stands for the code of the finder and the views, in keys and in saved models."""
        return [
            VERSION,
            *self.finder_code(),
            *(plugins.source_hash(view_class(view)) for view in self.own_views),
        ]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PinnedModel(_Part):
    name: str
    revision: Annotated[str, Field(pattern=r"^\w+$")]


class LabelledObject(_Part):
    """One row of `objects.labels`."""

    line: int
    file: str
    """An absolute path."""
    x: float
    y: float
    """In thousandths of the image's longer side."""
    concepts: dict[str, str]
    """By view."""


class PinnedObjects(Objects):
    """The section with all that it names looked up: the models' revisions, and the table's rows."""

    models: dict[Role, PinnedModel] = {}
    named: dict[str, tuple[str, ...]] = {}
    """By view, the concepts that have names: the `words`, and then any others of the table."""
    labelled: tuple[LabelledObject, ...] = ()
    edition: int = Field(1, ge=1, le=EDITION)
    symbols: Symbols | None = None
    """Set where the data is tables of symbols, and no finder runs."""
    on_solid_squares: bool = False
    """Whether all its images are known to be square, with flat and solid shapes.

    Edition 1 describes those rightly, so their cached objects go on serving. They are stored without `FRAME`.
    """

    @property
    def stored_edition(self) -> int:
        """The one that gives its features."""
        return 1 if self.on_solid_squares else self.edition

    @property
    def finder_options(self) -> Config:
        """In edition 1, a detector took the best box of every image, however weak. Outlines were one until 3."""
        if self.finder == "plain" and self.edition < 3:
            return {"outlines": "together", **self.options}
        is_first_detector = self.finder == "detector" and self.edition == 1
        return {"presence": 0, **self.options} if is_first_detector else self.options

    @property
    def has_outlines(self) -> bool:
        """Whether silhouettes are measured and related. A detector has none, and KANDY's shapes need no more."""
        return self.stored_edition >= 3 and self.finder != "detector" and not self.symbols

    def code(self) -> list[int | str]:
        return super().code() if self.stored_edition == 1 else [*super().code(), self.edition]

    @property
    def measured(self) -> dict[str, str]:
        """For the array of each view that is computed for every object, the view."""
        arrays = {
            (CUE if view_name(view) in self.named else CLUSTERED) + view_name(view): view
            for view in self.chosen
        }
        cues = ("look", "strokes") if self.has_outlines else ("look",)
        has_cues = self.named and not self.symbols
        return arrays | {CUE + cue: cue for cue in cues if has_cues and cue not in self.chosen}

    @property
    def chosen(self) -> tuple[str, ...]:
        if self.views is not None or self.symbols:
            return self.views or ()
        if self.finder == "plain":
            return "colour", "shape", "size", "fill"
        if self.finder != "detector":
            return "colour", "shape", "size"
        return ("colour", "perspective") if self.named else ("colour", "perspective", "look")

    def key_parts(self) -> list[Any]:
        """What stands for it in the key of its features."""
        unkeyed = {"batch", "labels", "on_solid_squares"}
        stored = self.model_copy(update={"edition": self.stored_edition})
        settings = stored.model_dump(mode="json", exclude_defaults=True, exclude=unkeyed)
        return [settings, self.code(), VIEWS_VERSION]

    def loaded_from(self, place: Callable[[str, str], str]) -> Self:
        """For a saved model, which scores no words and may be shown any image.

        `place` says where a name and revision are to be had.
        """
        needed = {role: model for role, model in self.models.items() if role != "words"}
        models = {
            role: pinned.model_copy(update={"name": place(pinned.name, pinned.revision)})
            for role, pinned in needed.items()
        }
        return self.model_copy(update={"models": models, "on_solid_squares": False})


def view_name(view: str) -> str:
    """What its concepts are called after. That of `package.module:Texture` is `texture`."""
    return "size" if view == "perspective" else view.rpartition(":")[2].lower().replace("-", "_")


def view_target(view: str) -> str:
    return plugins.locate(view, _VIEWS, "view")


def view_class(view: str) -> type:
    if not _defines(found := plugins.load(view_target(view)), "__call__"):
        raise UserError(f"{view!r} is no view. Make it a class with `__call__(image, found)`.")
    return found


def check_words(words: dict[str, tuple[str, ...]]) -> None:
    """It raises `ValueError`."""
    every = [word for listed in words.values() for word in listed]
    for view, view_words in words.items():
        if not _is_view_name(view):
            raise ValueError(
                f"a view cannot be called {view!r}. Choose another name, of small letters, digits and _"
            )
        if not 2 <= len(view_words) <= MOST_WORDS:
            raise ValueError(
                f"`{view}` needs from 2 to {MOST_WORDS} concepts to tell apart, and has {len(view_words)}"
            )
        for word in view_words:
            if (
                every.count(word) > 1
                or word in {"", *_KEPT_NAMES, *words}
                or re.fullmatch(r"[a-z]\w*_\d+", word)
            ):
                raise ValueError(
                    f"`{view}` cannot have the concept {word!r}, which is in use. Choose another word"
                )


def _is_view_name(name: str) -> bool:
    return bool(_VIEW_NAME.fullmatch(name)) and name not in _KEPT_NAMES


def _defines(found: object, *methods: str) -> bool:
    return isinstance(found, type) and any(name in vars(base) for base in found.__mro__ for name in methods)
