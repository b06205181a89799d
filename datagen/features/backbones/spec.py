"""Which features to take from which frozen model."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

VERSION = 1
"""Part of every feature key. Raise it when the same spec and image give other bytes."""

PIXELS = "pixels"
"""The name that stands for no backbone: the resized image itself is the feature."""

FEATURES = "features"
"""The name that stands for no backbone either: the data set's samples are feature vectors already."""

NO_MODEL = (PIXELS, FEATURES)

HIDDEN = "hidden"
"""The kind of feature that the tuned blocks of a backbone take."""

TRAINING_KEYS = {"tune_rate", "tune_tasks", "tune_epochs", "adapter", "rank"}
"""They say how the tuned blocks are trained, and change nothing that comes before those."""
_NEEDS = {
    **dict.fromkeys(("tune_after", "tune_rate", "tune_tasks", "adapter"), "tune"),
    "tune_epochs": "tune_tasks",
    "rank": "adapter",
}

Pool = Literal["avg", "max"]
Shapes = dict[str, tuple[tuple[int, ...], str]]
"""Each kind of feature, with its shape for one image and its dtype."""
Extract = Callable[[Any], list[dict[str, Any]]]
"""From images, or for a backbone from their resized pixels, to each spec's arrays by kind."""


class Backbone(BaseModel):
    """A frozen model and what is kept of its activations. A bare string is read as the name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(
        min_length=1,
        description="A Hugging Face name (`timm/...` for timm, any other for transformers), a local model "
        "folder, `package.module:Name` for your own module, or `pixels` for no backbone. "
        "Data that has its own features uses none.",
    )
    size: Annotated[int, Field(ge=1, le=4096)] | None = Field(
        default=None, description="The side of the input in pixels. The default is the model's own."
    )
    taps: tuple[Annotated[int, Field(ge=1)], ...] = Field(
        default=(),
        description="Stages of a CNN or blocks of a transformer, counted from 1, whose outputs are pooled "
        "and concatenated. Empty means the model's own pooled output: the class token of a ViT.",
    )
    pool: tuple[Pool, ...] = Field(
        default=("avg",), min_length=1, description="How each tap is pooled over space; all are concatenated."
    )
    tokens: int | Literal["all"] = Field(
        default=0,
        description="Also keep the patch tokens of the last tap (or last layer), average-pooled to a grid of "
        "this side, after the class or pooled token: 4 gives 17 tokens. `all` keeps every patch, 0 none.",
    )
    views: int = Field(
        default=0, ge=0, description="How many rotated and cropped copies of each training image to add."
    )
    aligned: bool = Field(
        default=False,
        description="Project the pooled output into the model's image-text space (SigLIP, CLIP and their kin).",
    )
    crop: bool = Field(
        default=False,
        description="Keep only an image's largest central square. By default all of it is squashed to a square.",
    )
    processor: bool = Field(
        default=False, description="Resize, and perhaps crop, as the model's own processor does."
    )
    normalise: bool = Field(
        default=True, description="False gives the model pixels from 0 to 1, as RanPAC does."
    )
    tune: int = Field(default=0, ge=0, description="Train the last so many blocks, and all after them, too.")
    tune_after: str | None = Field(
        default=None, description="With `tune`: the path of the last frozen block. A sweep works it out."
    )
    tune_rate: float = Field(
        default=0.1, gt=0, description="Their learning rate, as a share of the method's."
    )
    tune_tasks: Literal[1] | None = Field(
        default=None,
        description="1 tunes them on the first task alone, before the method sees it. It works with any method.",
    )
    tune_epochs: int = Field(default=5, ge=1, description="With `tune_tasks`: the epochs on the first task.")
    adapter: Literal["lora"] | None = Field(
        default=None,
        description="`lora` leaves their weights as they are, and trains low-rank adapters in them.",
    )
    rank: int = Field(default=8, ge=1, le=1024, description="The rank of each adapter.")

    @property
    def keeps_tuning(self) -> bool:
        """Whether the method trains the tuned blocks, in every task."""
        return bool(self.tune and not self.tune_tasks)

    @property
    def input(self) -> tuple[str, int | None, bool, bool, bool]:
        """Specs that agree on this can share a forward pass."""
        return self.name, self.size, self.crop, self.processor, self.normalise

    @model_validator(mode="before")
    @classmethod
    def _read_bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("tokens", mode="before")
    @classmethod
    def _check_tokens(cls, value: Any) -> Any:
        if isinstance(value, bool) or not (value == "all" or str(value).isdecimal()):
            raise ValueError("give the side of the grid (4 gives 17 tokens), 'all', or 0 for none")
        return value

    @field_validator("taps", "pool", mode="before")
    @classmethod
    def _read_single_value(cls, value: Any) -> Any:
        return (value,) if isinstance(value, int | str) else value

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        for field, values in (("taps", self.taps), ("pool", self.pool)):
            if len(set(values)) < len(values):
                raise ValueError(f"`{field}` repeats a value in {list(values)}: give each once")
        return self

    @model_validator(mode="after")
    def _check_pixels(self) -> Self:
        if self.name == PIXELS and (self.taps or self.tokens or self.aligned):
            raise ValueError("`pixels` is no model: remove `taps`, `tokens` and `aligned`")
        if self.name == PIXELS and (self.processor or not self.normalise):
            raise ValueError("`pixels` is no model: remove `processor` and `normalise`")
        return self

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.tune and (self.taps or self.name == PIXELS):
            raise ValueError(
                "`tune` trains the end of a model: remove `tune`, or name a model without `taps`"
            )
        for key, needed in _NEEDS.items():
            if getattr(self, key) != type(self).model_fields[key].default and not getattr(self, needed):
                what = ", the number of blocks to train" if needed == "tune" else ""
                raise ValueError(f"`{key}` needs `{needed}`{what}")
        if self.crop and self.processor:
            raise ValueError("`crop` and `processor` both say what is kept of an image: remove one")
        if self.aligned and self.taps:
            raise ValueError("`aligned` projects the model's own pooled output: remove `taps` or `aligned`")
        if not self.taps and self.pool != ("avg",):
            raise ValueError("`pool` applies to taps only: give `taps`, or remove `pool`")
        return self
