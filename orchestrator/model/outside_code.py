"""The code that a card names beyond this package: where it would come from, and whether it is still the same."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from datagen.common import plugins
from datagen.common.errors import UserError
from datagen.common.modules import is_ours, places_of
from datagen.common.trust import has_run
from datagen.features.backbones.hub import is_class_name
from datagen.storage.folder import Folder
from orchestrator.working_folder import STARTED_IN
from trainables.registry import BUILT_IN, locate_method, method_class
from trainables.saved_model.card import Card, Code
from trainables.saved_model.versions import todays_versions

TRUST = "--trust-code (in Python, trust_code=True)"
_PARTS = {"method": "method", "features": "image features", "finder": "object finder"}


def admit_outside_code(card: Card, homes: Sequence[Folder], trusted: bool) -> None:
    """Say what the model is about to import. That must be installed, have run here before, or be `trusted`.

    `homes` are the folders that came with the model.
    """
    folders = [home.local_path.resolve() for home in homes if home.is_local]
    for role, target in _outside_code(card):
        admit("model", role, target, folders, trusted)


def admit(owner: str, role: str, target: str, folders: Sequence[Path], trusted: bool) -> None:
    """One `package.module:Name` of a model or a run, which came with `folders`."""
    module = target.partition(":")[0]
    if plugins.WRITTEN.fullmatch(module) and (plugins.written_modules() / module).is_dir():
        return  # It was written out from the user's own notebook, and that copy is the one imported.
    places, folder = _search(module, [Path.cwd(), *folders])
    if not places or is_ours(module):
        return  # Importing a module that is nowhere gives the message.
    is_installed = folder is None and _is_installed(places, folders)
    if not (trusted or is_installed or module in sys.modules or has_run(module, places)):
        whence = f"came with the {owner}" if _lies_in(places[-1], folders) else "is not installed"
        raise UserError(
            f"The {owner}'s {role} is {target}. {places[-1]} {whence}, and you have not run it as it is now. "
            f"Importing it would run its author's code. Read it, and then give {TRUST}."
        )
    print(f"This {owner} imports its {role} {target} from {places[-1]}.", file=sys.stderr)
    plugins.search_also([folder] if folder else [])


def check_versions(card: Card, trusted: bool) -> None:
    """Refuse to run a model with other code than it was trained with. Users may vouch for their own."""
    today = todays_versions(card.method, card.config, card)
    for part, title in _PARTS.items():
        then, now = getattr(card.versions, part), getattr(today, part)
        if then is None:
            continue
        check_built_in_version(title, then, now)
        if then != now and not trusted:
            raise UserError(
                f"The code of this model's {title} has changed since it was trained. Restore that code or train "
                f"again. To run the model with the code as it is now, give {TRUST}."
            )


def check_built_in_version(title: str, then: Code, now: Code) -> None:
    before, today = (".".join(str(part) for part in code if isinstance(part, int)) for code in (then, now))
    if before != today:
        raise UserError(
            f"This model was trained with version {before} of its {title}, and the installed package has "
            f"version {today}, which would give other answers. Install that one, or train it again."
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
        yield from (
            ("backbone", pinned.name) for pinned in card.objects.models.values() if is_class_name(pinned.name)
        )


def _search(module: str, folders: Sequence[Path]) -> tuple[list[Path], Path | None]:
    """The places of `module` on the import path; or else in one of `folders`, which is then given too."""
    if places := places_of(module):
        return places, None
    for folder in folders:
        if places := places_of(module, [str(folder)]):
            return places, folder
    return [], None


def _is_installed(places: Sequence[Path], homes: Sequence[Path]) -> bool:
    """For a module on the import path. Python and this package put some folders there that nobody installed."""
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    by_the_way = [Path(entry) for entry in sys.path if entry in ("", ".")]
    by_the_way += [Path(STARTED_IN), *plugins.USER_FOLDERS, *([Path(script).parent] if script else [])]
    loose = {folder.resolve() for folder in by_the_way}
    return not any(place.parent.resolve() in loose or _lies_in(place, homes) for place in places)


def _lies_in(place: Path, folders: Sequence[Path]) -> bool:
    """Also where it is a link that leads out of them."""
    return any(
        each.resolve().is_relative_to(folder) for each in (place, *place.parents) for folder in folders
    )
