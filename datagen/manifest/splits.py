"""Each image's split, from the folders and from the tables. What one of them holds out is never trained on."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from datagen.common.errors import UserError
from datagen.files.listing import natural, printable, split_of
from datagen.manifest.lists.finding_tables import FoundTables
from datagen.manifest.lists.listings import Listing, split_named_by
from datagen.manifest.questions import QuestionError
from datagen.manifest.settings import Choice, Settings
from datagen.protocol.source import SPLITS, Split
from datagen.tables.reading import Column
from datagen.tables.roles import FLAG_HEADERS, is_split_word
from datagen.tables.settings import as_list
from datagen.tables.words import parse_flag, plain_number

NEW_SPLITS: Choice = {"splits_from": "seed"}
_SESSION = re.compile(r"(?<![a-z])(session|task|experience|exp|step)[\W_]?(\d+)")
_Said = Sequence[tuple[Listing, Mapping[str, Split | None]]]
"""Each listing that gives splits, with those by image."""


@dataclass(frozen=True)
class Splits:
    by_image: dict[str, Split]
    """For the images that are used."""
    left_out: list[str]
    listings: list[Listing]
    """Those that gave any."""

    @property
    def has_test_split(self) -> bool:
        return not {"val", "test"}.isdisjoint(self.by_image.values())


def session_of(listing: Listing) -> str | None:
    """Such as `session 2`, for a list with such a name."""
    found = _SESSION.search(listing.title.rpartition("/")[2].lower())
    return found and f"{found[1]} {int(found[2])}"


def splits_of(
    images: Sequence[str], in_folders: Mapping[str, Split | None], tables: FoundTables, settings: Settings
) -> Splits:
    said = [(listing, splits) for listing in tables.listings if (splits := _said_by(listing, settings))]
    listed = _agreed(said, tables, settings)
    if settings.splits_from == "auto" and not settings.columns.split:
        _check_folders_are_kept(listed, in_folders, said, tables)
    splits = _only_in_sessions(_combined(images, in_folders, listed), said)
    if settings.listed_only:
        splits = _only_listed(splits, tables.listings)
    is_new = settings.splits_from == "seed"
    used: dict[str, Split] = {image: "train" if is_new else split for image, split in splits.items() if split}
    return Splits(used, [image for image in images if image not in used], [listing for listing, _ in said])


def _combined(
    images: Sequence[str], in_folders: Mapping[str, Split | None], listed: Mapping[str, Split | None]
) -> dict[str, Split | None]:
    """A list of the training images leaves the others out. Without one, the images in no list are for training."""
    others: Split | None = None if "train" in listed.values() else "train"
    by_folder = ((image, in_folders.get(image, "train")) for image in images)
    return {
        image: stated and listed.get(image, others if stated == "train" else stated)
        for image, stated in by_folder
    }


def _only_in_sessions(splits: dict[str, Split | None], said: _Said) -> dict[str, Split | None]:
    """Where there are lists of sessions, only their images are for training."""
    if not (
        sessions := [
            listing.listed for listing, splits in said if session_of(listing) and "train" in splits.values()
        ]
    ):
        return splits
    listed = set().union(*sessions)
    return {
        image: None if split == "train" and image not in listed else split for image, split in splits.items()
    }


def _only_listed(splits: Mapping[str, Split | None], listings: Sequence[Listing]) -> dict[str, Split | None]:
    """A split of which no table speaks stays whole."""
    listed = set().union(*(each.listed for each in listings))
    spoken_of = {splits.get(image) for image in listed}
    return {
        image: split if image in listed or split not in spoken_of else None for image, split in splits.items()
    }


def meanings(
    counts: Mapping[str, int], settings: Settings, where: str, more: Sequence[Choice]
) -> dict[str, Split | None]:
    """Of the words of one column or level, which `counts` has in lower case. `more` are other ways out."""
    given = settings.splits.by_word() or _numbered(counts)
    known = {word: given.get(word, split_of(word)) for word in counts if word in given or split_of(word)}
    unknown = sorted(counts.keys() - known.keys(), key=lambda word: (-counts[word], natural(word)))
    if unknown == [""] and "train" not in known.values():
        return {**known, "": "train"}
    if unknown and settings.splits_from != "seed":
        values = ", ".join(f"{word!r} ({count:,})" for word, count in Counter(counts).most_common(6))
        problem = (
            f"{where}: {unknown[0]!r} is no split. There are {values}. Write train, val or test, or say which "
            "is which."
        )
        raise QuestionError(problem, [*word_choices(unknown, known.values(), settings), *more])
    return {**known, **dict.fromkeys(unknown, "train")}


def word_choices(words: Sequence[str], present: Collection[Split | None], settings: Settings) -> list[Choice]:
    """Ways to give the `words`, the commonest first, to the splits. Those `present` have words already."""

    def choice(splits: Iterable[str]) -> Choice:
        chosen: dict[str, list[str]] = {}
        for word, split in zip(words, splits, strict=True):
            chosen.setdefault(f"splits.{split}", as_list(getattr(settings.splits, split)).copy()).append(word)
        return chosen

    absent = [split for split in ("train", "test", "val") if split not in present][: len(words)]
    orders = list(permutations(absent)) if len(absent) == len(words) else []
    alike = [[split] * len(words) for split in ("unused", *SPLITS)] if present else []
    return list(map(choice, [*orders, *alike]))


def _numbered(counts: Mapping[str, int]) -> dict[str, Split | None]:
    """0, 1 and 2 are the three splits, if 0 is the largest. Equal parts would rather be folds."""
    is_usual = counts.keys() == {"0", "1", "2"} and counts["0"] > max(counts["1"], counts["2"]) + 1
    return {str(number): split for number, split in enumerate(SPLITS)} if is_usual else {}


def _said_by(listing: Listing, settings: Settings) -> dict[str, Split | None]:
    """By image. None for one that is to be left out."""
    if listing.row_splits is not None:
        return {
            image: split
            for image, split in zip(listing.images, listing.row_splits, strict=True)
            if image and split
        }
    if listing.roles.split:
        return _in_columns(listing, settings)
    given = settings.splits.by_word()
    if names := [
        name for name in (listing.title.lower(), listing.title.rpartition("/")[2].lower()) if name in given
    ]:
        return dict.fromkeys(listing.listed, given[names[0]])
    split = split_named_by(listing.title) or ("train" if session_of(listing) else None)
    return dict.fromkeys(listing.listed, split) if split else {}


def _in_columns(listing: Listing, settings: Settings) -> dict[str, Split | None]:
    """A row that names no image, such as one of totals, has no split."""
    table, columns = listing.roles.table, listing.roles.split
    rows = [(row, image) for row, image in enumerate(listing.images) if image]
    if columns[0].key in FLAG_HEADERS and not any(map(is_split_word, columns[0].values)):
        splits = [_flagged(listing, row) for row, _ in rows]
    else:
        column = _the_column(listing, settings)
        words = {cell: plain_number(cell).lower() for cell in {*column.cells}}
        counts = Counter(words[column.cells[row]] for row, _ in rows)
        if counts.keys() == {""}:
            return {}
        unused = {"columns.unused": [*as_list(settings.columns.unused), column.setting]}
        meant = meanings(counts, settings, f"{table.path}, column {column.name!r}", [unused])
        splits = [meant[words[column.cells[row]]] for row, _ in rows]
    found: dict[str, Split | None] = {}
    for (row, image), split in zip(rows, splits, strict=True):
        if found.setdefault(image, split) != split and settings.splits_from != "seed":
            problem = (
                f"{table.where(row)}: {printable(image)} is in {split}, and in {found[image]} on an earlier "
                "row."
            )
            raise QuestionError(f"{problem} Keep one.", [NEW_SPLITS])
    return found


def _the_column(listing: Listing, settings: Settings) -> Column:
    first, *others = columns = listing.roles.split
    if settings.splits_from != "seed" and any(other.cells != first.cells for other in others):
        problem = f"{listing.path} has several columns of splits."
        raise QuestionError(problem, [{"columns.split": column.setting} for column in columns])
    return first


def _flagged(listing: Listing, row: int) -> Split | None:
    table, columns = listing.roles.table, listing.roles.split
    meant = [FLAG_HEADERS[column.key] for column in columns]
    chosen = [
        split
        for split, column in zip(meant, columns, strict=True)
        if parse_flag(column.cells[row] or "0", table.where(row, column))
    ]
    if len(set(chosen)) > 1:
        raise UserError(f"{table.where(row)}: the image is in {chosen[0]} and in {chosen[-1]}. Keep one.")
    left: list[Split] = [split for split in SPLITS if split not in (*meant, "val")]
    return next(iter(chosen or left), None)


def _agreed(said: _Said, tables: FoundTables, settings: Settings) -> dict[str, Split | None]:
    """A table in a folder called `train` yields to one that takes validation images from there."""
    found: dict[str, Split | None] = {}
    for listing, splits in sorted(said, key=lambda each: _goes_by_its_folder(each[0])):
        for image, split in splits.items():
            yields = split == "train" and _goes_by_its_folder(listing)
            if found.setdefault(image, split) != split and not yields and settings.splits_from != "seed":
                other = next(listing for listing, its in said if its.get(image, split) != split)
                problem = (
                    f"{listing.path}: {printable(image)} has the split {split!r}, but {found[image]!r} in "
                    f"{other.path}. Keep one, or name the tables to read in `data.tables`."
                )
                raise QuestionError(problem, [*_alternatives(listing, other, tables), NEW_SPLITS])
    return found


def _goes_by_its_folder(listing: Listing) -> bool:
    has_own = listing.roles.split or listing.row_splits or session_of(listing)
    return not (has_own or split_named_by(listing.title.rpartition("/")[2]))


def _alternatives(first: Listing, second: Listing, tables: FoundTables) -> list[Choice]:
    """Lists such as `train1`, `test1`, `train2` and `test2` are sets, of which one is to be followed."""

    def set_of(listing: Listing) -> str:
        return re.sub(r"(?i)train(ing)?|val(id(ation)?)?|test(ing)?", "", listing.title)

    named = [each for each in tables.listings if split_named_by(each.title) or each.roles.split]
    if set_of(first) == set_of(second):
        return [tables.without(second.name), tables.without(first.name)]
    sets = sorted(set(map(set_of, named)), key=natural)
    return [tables.without(*(each.name for each in named if set_of(each) != kept)) for kept in sets]


def _check_folders_are_kept(
    listed: Mapping[str, Split | None],
    in_folders: Mapping[str, Split | None],
    said: _Said,
    tables: FoundTables,
) -> None:
    held_out = {image for image, split in in_folders.items() if split in ("val", "test")}
    for image in sorted(image for image in held_out if listed.get(image) == "train"):
        listing = next(listing for listing, splits in said if image in splits)
        problem = (
            f"{listing.path} lists {printable(image)} for training, and its folder is for "
            f"{in_folders[image]}."
        )
        by_folders = tables.without(*(listing.name for listing, _ in said))
        raise QuestionError(problem, [{"splits_from": "tables"}, by_folders, NEW_SPLITS])
