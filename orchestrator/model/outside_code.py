"""The code that a card names beyond this package: where it would come from, and whether it is still the same."""

import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from datagen.common import plugins
from datagen.common.errors import UserError
from datagen.features.backbones.hub import is_class_name
from datagen.storage.folder import Folder
from trainables.jobs.card import Card, Code
from trainables.jobs.registry import BUILT_IN, locate_method, method_class
from trainables.jobs.versions import todays_versions

_TRUST = "--trust-code (in Python, trust_code=True)"
_PARTS = {"method": "method", "features": "image features", "finder": "object finder"}


def admit_outside_code(card: Card, homes: Sequence[Folder], trusted: bool) -> None:
    """Say what the model is about to import. Code that came with it, in one of `homes`, must be `trusted`."""
    own = [home.local_path.resolve() for home in homes if home.is_local]
    for role, target in _outside_code(card):
        module = target.partition(":")[0]
        places, folder = _search(module, [Path.cwd(), *own])
        if not places:
            continue  # Importing it gives the message.
        if not trusted and any(_lies_in(place, own) for place in places):
            raise UserError(
                f"The model's {role} is {target}, and {places[-1]} came with the model. Importing it would run "
                f"its author's code. Read it, and then give {_TRUST}."
            )
        print(f"This model imports its {role} {target} from {places[-1]}.", file=sys.stderr)
        plugins.search_also([folder] if folder else [])


def check_versions(card: Card, trusted: bool) -> None:
    """Refuse to run a model with other code than it was trained with. Users may vouch for their own."""
    today = todays_versions(card.method, card.config, card)
    for part, title in _PARTS.items():
        then, now = getattr(card.versions, part), getattr(today, part)
        if then is None:
            continue
        if (
            part == "method"
            and then
            and then[0] in getattr(method_class(card.method), "earlier_versions", ())
        ):
            then = [now[0], *then[1:]]
        check_built_in_version(title, then, now)
        if then != now and not trusted:
            raise UserError(
                f"The code of this model's {title} has changed since it was trained. Restore that code or train "
                f"again. To run the model with the code as it is now, give {_TRUST}."
            )


def check_built_in_version(title: str, then: Code, now: Code) -> None:
    before, today = (".".join(str(part) for part in code if isinstance(part, int)) for code in (then, now))
    if before != today:
        raise UserError(
            f"This model was trained with version {before} of its {title}, and this release has version {today}, "
            "which would give other answers. Use the release that trained it, or train it again."
        )


def _outside_code(card: Card) -> Iterator[tuple[str, str]]:
    """The role of each class, and its `package.module:Name`. The method is imported only once it is admitted."""
    if card.method not in BUILT_IN:
        yield "method", locate_method(card.method)
    method = method_class(card.method)
    for target in method.imports(method.Config.model_validate(card.config)):
        yield "method's own code", target
    if is_class_name(card.backbone.name):
        yield "backbone", card.backbone.name
    if card.text and is_class_name(card.text.name):
        yield "text encoder", card.text.name
    if card.objects and not card.objects.is_built_in:
        yield "object finder", card.objects.finder_target
    if card.objects:
        yield from (("view of objects", target) for target in card.objects.own_views)
        yield from (("backbone", own.name) for own in card.objects.models.values() if is_class_name(own.name))


def _search(module: str, folders: Sequence[Path]) -> tuple[list[Path], Path | None]:
    """The places of `module` on the import path; or else in one of `folders`, which is then given too."""
    if places := _places(module, None):
        return places, None
    for folder in folders:
        if places := _places(module, [str(folder)]):
            return places, folder
    return [], None


def _places(module: str, path: list[str] | None) -> list[Path]:
    """The folders and files that importing `module` would go through. Nothing is imported."""
    places: list[Path] = []
    for name in module.split("."):
        try:
            spec = find_spec(name) if path is None else PathFinder.find_spec(name, path)
        except ValueError:  # An empty name, or the running script.
            spec = None
        if spec is None:
            break
        path = list(spec.submodule_search_locations or ())
        places += map(Path, [*path, *filter(None, [spec.origin])])
    return places


def _lies_in(place: Path, folders: Sequence[Path]) -> bool:
    """Also where it is a link that leads out of them."""
    return any(
        each.resolve().is_relative_to(folder) for each in (place, *place.parents) for folder in folders
    )
