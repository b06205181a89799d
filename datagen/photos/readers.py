"""Choosing the reader that turns `data.source` and `data.path` into a manifest."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from datagen.common.errors import UserError
from datagen.files.digests import unreadable
from datagen.files.listing import relative_files
from datagen.manifest import arrays, torchvision_sets
from datagen.manifest.array_manifests import read_array_file
from datagen.manifest.checks import lacking_split
from datagen.manifest.folder import read_folder
from datagen.manifest.given_table import TABLES, read_given_table
from datagen.manifest.hub_files import PREFIX
from datagen.manifest.hugging_face import is_hugging_face, read_hub_data
from datagen.manifest.image_concepts import read_image_concepts
from datagen.manifest.settings import Settings
from datagen.manifest.table import Manifest
from datagen.photos import cub
from datagen.photos.cifar import CIFAR10, CIFAR100, read_cifar
from datagen.photos.class_folders import has_class_folders, read_class_folders
from datagen.photos.clevr_hans import read_clevr_hans
from datagen.photos.download import Download
from datagen.photos.imagenet import read_imagenet
from datagen.storage.result import keep_intact
from datagen.tables.images import has_image_suffix
from datagen.tables.reading import SUFFIXES

_MOST_PREVIEWS = 5
"""So many pictures may lie at the top of a folder whose samples are in other files."""
KINDS = ("cifar100", "cub200", "imagenet100", "clevr-hans", "folder")
OFFICIAL = {
    "cifar100": (
        "CIFAR-100",
        "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
        169_001_437,
        "eb9058c3a382ffc7106e4002c42a8d85",
    ),
    "cub200": (
        "CUB-200-2011",
        "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz?download=1",
        1_150_585_339,
        "97eceeb196236b17998738112f37df78",
    ),
}
"""The name, URL, size and MD5 checksum of each archive that can be downloaded."""


def pending_download(kind: str, path: str | None, downloads: Path) -> Download | None:
    """What must be fetched before `describe`, if anything. Asking uses no network."""
    if path is not None or kind not in OFFICIAL or (downloads / kind).is_dir():
        return None
    return Download(*OFFICIAL[kind], folder=downloads.absolute() / kind)


def holds_rows(path: str) -> bool:
    """Whether it is a table, a file of arrays, or a data set of Hugging Face or torchvision."""
    is_a_file = (
        Path(path).suffix.lower() in (*SUFFIXES, *arrays.SUFFIXES) and Path(path).expanduser().is_file()
    )
    return is_a_file or path.startswith(torchvision_sets.PREFIX) or is_hugging_face(path)


def read_manifest(
    kind: str, path: str | None, settings: Settings, downloads: Path, threshold: float = 0
) -> Manifest:
    """Without a `path`, of the download. `threshold` is `data.attribute_threshold`."""
    try:
        if path and path.startswith((PREFIX, torchvision_sets.PREFIX)):
            manifest = _by_name(path, settings, downloads)
        else:
            place = downloads / kind if path is None else Path(path).expanduser().absolute()
            if path is None and place.is_dir():
                keep_intact(place)
            manifest = _on_disk(kind, place, settings, downloads, threshold)
    except OSError as error:
        raise unreadable(Path(path or downloads), error) from error
    if settings.hold_out and (problem := lacking_split(manifest)):
        raise UserError(problem)
    return _with_table_of_concepts(manifest, settings)


def _by_name(name: str, settings: Settings, downloads: Path) -> Manifest:
    if name.startswith(PREFIX):
        return read_hub_data(name, settings, downloads)
    return torchvision_sets.read_by_name(name, settings, downloads)


def _on_disk(kind: str, place: Path, settings: Settings, downloads: Path, threshold: float) -> Manifest:
    if not place.exists():
        raise UserError(f"{place} does not exist. Give --data the data set's folder or file.")
    if not place.is_dir():
        return _of_file(place, settings, downloads)
    if kind == "folder" or is_hugging_face(str(place)):
        return _of_any_folder(place, settings, downloads)
    if settings.columns.concepts and not settings.concept_table:
        raise UserError("`data.columns.concepts` needs a table. Name it in `data.image_concepts`.")
    if kind == "cub200":
        return _of_cub(place, settings, threshold)
    if kind == "cifar100":
        return _of_cifar(place, settings)
    return read_imagenet(place) if kind == "imagenet100" else read_clevr_hans(place)


def _of_cub(place: Path, settings: Settings, threshold: float) -> Manifest:
    if not cub.is_near(place) and has_class_folders(place):
        return cub.with_attributes(read_class_folders(place, settings, cub.PUBLISHED), place, threshold)
    return cub.read_cub(place, threshold, by_image=settings.image_concepts is True)


def _of_cifar(place: Path, settings: Settings) -> Manifest:
    if not CIFAR100.is_near(place) and has_class_folders(place):
        return read_class_folders(place, settings, CIFAR100.published)
    return read_cifar(place, CIFAR100)


def _of_file(file: Path, settings: Settings, downloads: Path) -> Manifest:
    if arrays.holds_arrays(file):
        return read_array_file(file, settings)
    if file.suffix.lower() == ".parquet" and not arrays.lists_files(file):
        return read_hub_data(str(file), settings, downloads)
    if file.suffix.lower() not in TABLES:
        raise UserError(
            f"{file} is a file that is not read. Give --data a folder, a table of images (.csv), or arrays (.npz, "
            ".safetensors, .parquet). Unpack an archive first."
        )
    of_source = Settings(fewest=1, hold_out=False)
    return read_given_table(file, settings, lambda source: _rows_in(source, of_source, downloads))


def _rows_in(source: str, settings: Settings, downloads: Path) -> Manifest | None:
    """The manifest of a source whose samples are rows of large files. None for a folder of images."""
    if source.startswith((PREFIX, torchvision_sets.PREFIX)):
        return _by_name(source, settings, downloads)
    place = Path(source)
    return _of_file(place, settings, downloads) if place.is_file() else _of_packed(place, settings, downloads)


def _of_any_folder(folder: Path, settings: Settings, downloads: Path) -> Manifest:
    return _of_packed(folder, settings, downloads) or read_folder(folder, settings)


def _of_packed(folder: Path, settings: Settings, downloads: Path) -> Manifest | None:
    """For a folder whose images lie in a few large files."""
    for edition in (CIFAR100, CIFAR10):
        if edition.is_near(folder):
            return read_cifar(folder, edition)
    images = list(islice(filter(has_image_suffix, relative_files(folder)), _MOST_PREVIEWS + 1))
    if len(images) > _MOST_PREVIEWS or any("/" in image for image in images):
        return None
    if arrays.array_files(folder):
        return read_array_file(folder, settings)
    if is_hugging_face(str(folder)):
        return read_hub_data(str(folder), settings, downloads)
    return torchvision_sets.read_if_there(folder, settings, downloads)


def _with_table_of_concepts(manifest: Manifest, settings: Settings) -> Manifest:
    """The table of `data.image_concepts` takes the place of any concepts that the data set has."""
    table = settings.concept_table
    if table and not (manifest.concepts and manifest.concepts.path == table):
        concepts = read_image_concepts(
            table, [row.file for row in manifest.rows], settings.columns, settings.blank
        )
        return replace(manifest, concepts=concepts, class_concepts=None, all_concepts=concepts.concepts)
    if settings.image_concepts and not manifest.concepts:
        raise UserError(
            "This data set labels no image's concepts. Give `data.image_concepts` the path of a table."
        )
    return manifest
