"""Every table must be used, and every image must be listed or not on purpose. Otherwise the user is asked."""

import re

from datagen.files.listing import printable, split_of
from datagen.manifest.assembling import Assembly
from datagen.manifest.lists.listings import Listing
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Choice, Settings
from datagen.manifest.split_folders import Folder, SplitFolders
from datagen.manifest.splits import NEW_SPLITS
from datagen.tables.roles import with_concepts
from datagen.tables.settings import as_list

_SPLIT_IN_A_NAME = re.compile(r"(^|[_ .-])(train|test|val|valid)([_ .-])", re.IGNORECASE)


def check_tables_are_used(assembly: Assembly) -> None:
    evidence = assembly.evidence
    if evidence.settings.tables is not None or evidence.settings.listed_only:
        return
    assignment = assembly.assignment
    made = [*assignment.label.of_tables, *assignment.heeded, assignment.domain, assignment.experience]
    heard = {title for column in made if column for title in evidence.joiner.sources.get(column, ())}
    heard |= {listing.title for listing in evidence.splits.listings}
    idle = [
        each
        for each in assembly.grouped_listings
        if each.title not in heard and _says_nothing(each, assembly)
    ]
    if idle:
        choices = [evidence.tables.without(*(each.name for each in idle)), *_uses_of(idle[0], assembly)]
        raise QuestionError(
            f"{idle[0].path} names images, and it is not clear what it says about them.", choices
        )


def _says_nothing(listing: Listing, assembly: Assembly) -> bool:
    roles, settings = listing.roles, assembly.evidence.settings
    if roles.given or roles.refused or _holds_concepts(listing, settings):
        return False
    return (
        any(len(column.values) > 1 for column in roles.free) or not listing.listed >= assembly.labels.keys()
    )


def _holds_concepts(listing: Listing, settings: Settings) -> bool:
    if settings.image_concepts is True:
        return bool(with_concepts(listing.roles).concepts)
    return listing.path == settings.concept_table or bool(listing.roles.concepts)


def _uses_of(listing: Listing, assembly: Assembly) -> list[Choice]:
    uses: list[Choice] = [{"image_concepts": True}] if with_concepts(listing.roles).concepts else []
    if listing.listed >= assembly.labels.keys():
        return uses
    return [*uses, {"listed_only": True}, *_as_test_list(listing, assembly)]


def _as_test_list(listing: Listing, assembly: Assembly) -> list[Choice]:
    evidence = assembly.evidence
    words = [*as_list(evidence.settings.splits.test), listing.title]
    return [] if evidence.splits.has_test_split else [{"splits.test": words}]


def check_unlisted_images(assembly: Assembly) -> None:
    """A table of some of the training images may be a choice among them."""
    evidence = assembly.evidence
    if evidence.settings.listed_only is not None:
        return
    train = {image for image in assembly.labels if evidence.splits.by_image[image] == "train"}
    listings = [each for each in assembly.listings if not _holds_concepts(each, evidence.settings)]
    listings = [each for each in listings if not train.isdisjoint(each.listed)]
    if listings and (unlisted := sorted(train.difference(*(each.listed for each in listings)))):
        problem = (
            f"{listings[0].path} lists only some of the images. Those in no table are {len(unlisted):,}, such as "
            f"{printable(unlisted[0])}."
        )
        choices: list[Choice] = [{"listed_only": True}, {"listed_only": False}]
        raise QuestionError(problem, [*choices, *_as_test_list(listings[0], assembly)])


def check_no_class_is_lost(assembly: Assembly, folders: SplitFolders) -> None:
    """A folder `test` with images and no classes, beside the classes' folders, may be one of them."""
    evidence, label = assembly.evidence, assembly.assignment.label
    if not (evidence.levels and label.levels) or evidence.settings.layout:
        return
    for folder in sorted(folders.apart):
        images = evidence.levels.images.get(folder, ())
        if images and assembly.labels.keys().isdisjoint(images):
            problem = (
                f"{evidence.root.joinpath(*folder)} may be a class, or hold test images without classes."
            )
            unused: Choice = {"splits.unused": [*as_list(evidence.settings.splits.unused), folder[-1]]}
            raise QuestionError(problem, [unused, as_classes(folder)])


def as_classes(split_folder: Folder) -> Choice:
    """What makes classes of that folder and its neighbours."""
    return {"layout": "*/" * (len(split_folder) - 1) + "{label}/*", **NEW_SPLITS}


def check_no_splits_in_names(assembly: Assembly) -> None:
    """Files such as `test_17.jpg` beside `train_17.jpg` have splits."""
    evidence, settings = assembly.evidence, assembly.evidence.settings
    if evidence.splits.has_test_split or settings.splits_from != "auto" or not evidence.levels:
        return
    found = [each for image in assembly.labels if (each := _SPLIT_IN_A_NAME.search(image.rpartition("/")[2]))]
    if len(found) == len(assembly.labels) and len({split_of(each[2]) for each in found}) > 1:
        name = f"{'*' if found[0][1] else ''}{found[0][1]}{{split}}{found[0][3]}*"
        depth = next(iter(assembly.labels)).count("/")
        layout = [
            each.removesuffix("*") + "*/" * (depth - each.count("/")) + name for each in assembly.layout
        ]
        problem = (
            f"The files of {evidence.root} have splits in their names, as {printable(found[0].string)} does."
        )
        raise QuestionError(problem, [{"layout": layout}, NEW_SPLITS])
