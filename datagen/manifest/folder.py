"""The manifest of a folder of images. Its levels and its tables become columns, and the columns get roles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from posixpath import commonpath, dirname

from datagen.common.errors import UserError
from datagen.files.listing import IMAGE_SUFFIXES, printable
from datagen.manifest import accounting
from datagen.manifest.assembling import Assembly
from datagen.manifest.checks import lacking_split
from datagen.manifest.columns import LIST
from datagen.manifest.contents import Contents, contents_of
from datagen.manifest.image_concepts import ImageConcepts, concepts_in, read_image_concepts
from datagen.manifest.in_paths import Paths
from datagen.manifest.lists.finding_tables import (
    FoundTables,
    check_nothing_unread,
    find_tables,
    outside_table,
)
from datagen.manifest.questions import QuestionError, settled
from datagen.manifest.remarks import remarks_on
from datagen.manifest.roles import Evidence, NoClassesError, assign_roles
from datagen.manifest.settings import Settings
from datagen.manifest.splits import NEW_SPLITS, splits_of
from datagen.manifest.stores import Store
from datagen.manifest.table import Manifest
from datagen.tables.images import Images
from datagen.tables.roles import check_settings, with_concepts
from datagen.tables.settings import as_list


def read_folder(root: Path, settings: Settings) -> Manifest:
    contents = cache(lambda *ignore: contents_of(root, ignore))
    return settled(lambda reading: _read(contents(*as_list(reading.ignore)), reading), settings)


def _read(contents: Contents, settings: Settings) -> Manifest:
    if not contents.images.paths:
        raise _no_images(contents)
    paths, tables = Paths(contents, settings), _tables(contents, settings)
    listed = set().union(*(listing.listed for listing in tables.listings))
    splits = splits_of(paths.images, paths.splits(listed), tables, settings)
    check_nothing_unread(tables, contents, splits.has_test_split or settings.splits_from == "seed")
    if not splits.by_image:
        raise UserError(
            f"These settings leave out every image of {contents.root}. Remove some from `data.splits`."
        )
    evidence = Evidence(contents.root, paths.levels(splits.by_image), paths.fields, tables, splits, settings)
    try:
        assembly = Assembly(evidence, assign_roles(evidence))
    except NoClassesError as error:
        raise _no_classes(error, paths, settings) from None
    if not assembly.labels:
        raise UserError(f"No image of {contents.root} gets a class. Give `data.layout` a {{label}}.")
    accounting.check_tables_are_used(assembly)
    accounting.check_unlisted_images(assembly)
    accounting.check_no_class_is_lost(assembly, paths.split_folders)
    accounting.check_no_splits_in_names(assembly)
    start = _wrappers(assembly, contents, paths)
    manifest = assembly.manifest(Store(contents.root / start), start, _naming_files(assembly, contents))
    manifest = with_its_concepts(manifest, assembly, settings)
    remarks = remarks_on(manifest, assembly, contents, paths)
    return checked(replace(manifest, remarks=remarks), settings)


def checked(manifest: Manifest, settings: Settings) -> Manifest:
    """Each class needs images in each of the data's splits."""
    if settings.hold_out and (problem := lacking_split(manifest)):
        raise QuestionError(problem, [NEW_SPLITS])
    return manifest


def with_its_concepts(manifest: Manifest, assembly: Assembly, settings: Settings) -> Manifest:
    if not (concepts := _concepts(assembly, [row.file for row in manifest.rows], settings)):
        return manifest
    return replace(manifest, concepts=concepts, all_concepts=concepts.concepts)


def _concepts(assembly: Assembly, files: Sequence[str], settings: Settings) -> ImageConcepts | None:
    if settings.concept_table:
        return read_image_concepts(settings.concept_table, files, settings.columns, settings.blank)
    listings = assembly.evidence.tables.listings
    found = [each for each in listings if each.roles.concepts]
    if not (found or settings.wants_concepts):
        return None
    found = found or [each for each in listings if with_concepts(each.roles).concepts] or listings[:1]
    if not found:
        raise UserError(
            "This data set labels no image's concepts. Give `data.image_concepts` the path of a table."
        )
    if len(found) > 1:
        raise UserError(
            f"Both {found[0].path} and {found[1].path} may hold each image's concepts. Give `data.image_concepts` "
            "one table with all of them."
        )
    return concepts_in(found[0].roles, Images(files), settings.columns, settings.blank)


def _tables(contents: Contents, settings: Settings) -> FoundTables:
    found = find_tables(contents, settings)
    listings = [*found.listings, *outside_table(contents, found.listings, settings)]
    named = {key: [name for name in names if name != LIST] for key, names in settings.columns.given().items()}
    check_settings(
        {key: names for key, names in named.items() if names},
        [listing.roles.table for listing in listings],
        contents.root,
    )
    return replace(found, listings=listings)


def _no_images(contents: Contents) -> UserError:
    if contents.ignored:
        return UserError(f"`data.ignore` leaves out every image of {contents.root}. Remove a pattern.")
    found = (
        f"Its files, such as {printable(contents.others[0])}, are in no format that is read"
        if contents.others
        else "It is empty"
    )
    return UserError(
        f"{contents.root} holds no image. {found}. Give --data a folder of images "
        f"({', '.join(IMAGE_SUFFIXES)}), or "
        "a file of arrays (.npz, .safetensors, .parquet). Unpack an archive first."
    )


def _no_classes(error: NoClassesError, paths: Paths, settings: Settings) -> QuestionError:
    problem = (
        f"{error} Put each class's images in a folder of its own, as in photos/cat/1.jpg or "
        "photos/train/cat/1.jpg; or add a table with the columns `file` and `class`."
    )
    folders = sorted(paths.split_folders.in_levels | paths.split_folders.apart)
    return QuestionError(
        problem, [accounting.as_classes(folder) for folder in folders[:1] if not settings.layout]
    )


def _wrappers(assembly: Assembly, contents: Contents, paths: Paths) -> str:
    """Where folders alone give the classes, paths start below those that only wrap them.

    A data set and the folder around it then have the same key.
    """
    evidence = assembly.evidence
    if contents.ignored or assembly.assignment.domain or assembly.sorting:
        return ""
    shared = Path(commonpath([dirname(min(assembly.labels)), dirname(max(assembly.labels))])).parts
    assert evidence.levels
    if not assembly.labels.keys().isdisjoint(evidence.levels.images.get(shared, ())):
        shared = shared[:-1]
    return "".join(f"{name}/" for name in shared[: min(paths.split_folders.positions(shared), default=None)])


def _naming_files(assembly: Assembly, contents: Contents) -> list[Path]:
    """Those that are no table of images, and lie in no class's folder."""
    read, classes = {listing.path for listing in assembly.listings}, set(assembly.labels.values())
    files = (file for file in contents.describing if file not in read)
    return [file for file in files if classes.isdisjoint(file.relative_to(contents.root).parts[:-1])]
