"""Scenes as three tables: `scenes.csv`, `objects.csv` and, if there is one, `relations.csv`."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from datagen.common.errors import UserError, suggest
from datagen.features.objects.spec import INSIDE, LIKENESSES, TOUCHING, UNITS
from datagen.protocol.symbols import ONE_SORT, SceneFacts, SymbolicScene, Symbols, word_key
from datagen.tables.reading import Column, Table, read_lines, with_header
from datagen.tables.words import header_key, is_flag, is_missing, is_numeric, plain_number, value_of
from datagen.tables.writing import as_written

SCENES, OBJECTS, RELATIONS = "scenes.csv", "objects.csv", "relations.csv"
BOX = ("left", "top", "right", "bottom")
HEADINGS = {SCENES: ("scene",), OBJECTS: ("scene", "object"), RELATIONS: ("scene", "relation", "from", "to")}
MOST_OBJECTS, MOST_VIEWS, MOST_WORDS, MOST_COLUMNS, MOST_RELATIONS = 256, 12, 64, 64, 32


def holds_scene_tables(path: str | Path) -> bool:
    return {SCENES, OBJECTS} <= _files_in(Path(path).expanduser()).keys()


def _files_in(folder: Path) -> dict[str, Path]:
    return {file.name.lower(): file for file in folder.glob("*.[cC][sS][vV]")} if folder.is_dir() else {}


def symbol_name(heading: str) -> str:
    """Small letters of any script, digits and _, as Prolog takes them without quotes."""
    letters = unicodedata.normalize("NFKC", heading).casefold()
    name = "_".join(
        "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in letters).split()
    )
    return name if name[:1].isalpha() else f"the_{name or heading.encode().hex()}"


def cells_of(column: Column) -> list[str]:
    """As they were meant: a spreadsheet may write 3 as 3.0."""
    return [plain_number(as_written(cell)) for cell in column.cells]


def in_one_spelling(words: Sequence[str]) -> list[str]:
    """Each word as it is most often spelled."""
    usual = {word_key(word): word for word, _ in reversed(Counter(words).most_common())}
    return [usual[word_key(word)] for word in words]


@dataclass(frozen=True)
class SceneTables:
    folder: Path

    @cached_property
    def tables(self) -> dict[str, Table]:
        files = _files_in(self.folder)
        return {name: _read(files[name], headings) for name, headings in HEADINGS.items() if name in files}

    @cached_property
    def scenes(self) -> dict[str, SymbolicScene]:
        """By name, in the order of `scenes.csv`."""
        rows, relations = self._rows_by_scene, self._relations
        cells = {name: in_one_spelling(cells_of(column)) for name, column in self._columns.items()}
        found = {}
        for scene, (scene_row, members) in rows.items():
            frame, boxes = self._boxes(scene_row, list(members.values()))
            objects = [{name: column[row] for name, column in cells.items()} for row in members.values()]
            related = {name: sorted(pairs) for name, pairs in sorted(relations[scene].items())}
            found[scene] = SymbolicScene(
                scene, SceneFacts(objects=objects, relations=related, boxes=boxes, frame=frame)
            )
        return found

    def symbols(self) -> Symbols:
        sorts: dict[str, list[str]] = defaultdict(list)
        for name, column in self._columns.items():
            sorts[self._sort_of(column)].append(name)
        views = {name: self._words_of(self._columns[name]) for name in sorts["view"]}
        relations = {name for of_scene in self._relations.values() for name in of_scene}
        if relations & (of_outlines := {TOUCHING, INSIDE, *LIKENESSES}):  # One without a row holds nowhere.
            relations |= of_outlines
        for what, count, most, file in (
            ("columns of words", len(views), MOST_VIEWS, OBJECTS),
            ("relations", len(relations), MOST_RELATIONS, RELATIONS),
        ):
            if count > most:
                raise UserError(
                    f"{self.folder / file} has {count} {what}, and the limit is {most}. Remove some."
                )
        return Symbols(
            views=views or ONE_SORT,
            measures=tuple(sorts["measure"]),
            properties=tuple(sorts["property"]),
            relations=tuple(sorted(relations)),
            has_boxes=self._has_boxes,
            most=max(len(members) for _, members in self._rows_by_scene.values()),
        )

    @cached_property
    def _has_boxes(self) -> bool:
        return set(BOX) <= self.tables[OBJECTS].by_key.keys()

    @cached_property
    def _columns(self) -> dict[str, Column]:
        """Those of `objects.csv` that say something about an object, by name. A row number has no heading."""
        table, others = self.tables[OBJECTS], {*HEADINGS[OBJECTS], *(BOX if self._has_boxes else ())}
        columns = [each for each in table.columns if each.key and each.key not in others and each.values]
        table.check_distinct(names := [symbol_name(as_written(each.heading)) for each in columns])
        if len(columns) > MOST_COLUMNS:
            raise UserError(
                f"{table.path} has {len(columns)} columns, and the limit is {MOST_COLUMNS}. Remove some."
            )
        return dict(sorted(zip(names, columns, strict=True)))

    def _sort_of(self, column: Column) -> str:
        filled = [cell for cell in column.values if not is_missing(cell)]
        numbers = list(map(is_numeric, filled))
        if not all(numbers) and all(map(is_flag, filled)) and not {"x", "y"} <= set(filled):
            return "property"
        if 2 * sum(numbers) <= len(numbers):
            return "view"
        for row, cell in enumerate(column.cells):
            if not is_numeric(cell):
                raise UserError(
                    f"{self.tables[OBJECTS].where(row, column)}: a column of numbers needs one for every object, "
                    f"and {cell!r} is none. Write a plain number, or make the whole column words."
                )
        return "measure"

    def _words_of(self, column: Column) -> tuple[str, ...]:
        words = sorted({cell for cell in in_one_spelling(cells_of(column)) if not is_missing(cell)})
        if len(words) > MOST_WORDS:
            raise UserError(
                f"{self.tables[OBJECTS].path}: the column {column.name!r} has {len(words):,} words, and the "
                f"limit is {MOST_WORDS}. Join some, or remove the column."
            )
        return tuple(words)

    @cached_property
    def _rows_by_scene(self) -> dict[str, tuple[int, dict[str, int]]]:
        """Each scene's first row in `scenes.csv`, and the row of each of its objects."""
        table, found = self.tables[OBJECTS], dict[str, tuple[int, dict[str, int]]]()
        for row, scene in enumerate(self.column(SCENES, "scene")):
            found.setdefault(scene, (row, {}))
        for row, (scene, name) in enumerate(
            zip(*(self.column(OBJECTS, key) for key in HEADINGS[OBJECTS]), strict=True)
        ):
            _check_known(table, row, f"{SCENES} has no scene", scene, found)
            if found[scene][1].setdefault(name, row) != row:
                raise UserError(
                    f"{table.where(row)}: the scene {scene!r} has an object {name!r} already. Rename one."
                )
            if len(found[scene][1]) > MOST_OBJECTS:
                raise UserError(
                    f"{table.where(row)}: a scene has at most {MOST_OBJECTS} objects. Remove some."
                )
        return found

    @cached_property
    def _relations(self) -> dict[str, dict[str, set[tuple[int, int]]]]:
        """By scene and name. A row that comes twice counts once."""
        found: dict[str, dict[str, set[tuple[int, int]]]] = {scene: {} for scene in self._rows_by_scene}
        columns = (
            [self.column(RELATIONS, key) for key in HEADINGS[RELATIONS]] if RELATIONS in self.tables else []
        )
        for row, (scene, relation, *ends) in enumerate(zip(*columns, strict=True)):
            _check_known(table := self.tables[RELATIONS], row, f"{SCENES} has no scene", scene, found)
            members = list(self._rows_by_scene[scene][1])
            for end in ends:
                _check_known(table, row, f"in {OBJECTS}, the scene {scene!r} has no object", end, members)
            if ends[0] == ends[1]:
                raise UserError(
                    f"{table.where(row)}: a relation joins two objects. Make this a column of {OBJECTS}."
                )
            found[scene].setdefault(symbol_name(relation), set()).add(
                (members.index(ends[0]), members.index(ends[1]))
            )
        return found

    def column(self, file: str, key: str) -> list[str]:
        """One that must be filled."""
        table = self.tables[file]
        if "" in (cells := cells_of(column := table.by_key[key])):
            raise UserError(
                f"{table.where(cells.index(''), column)}: the cell is empty. Fill it, or remove the row."
            )
        return cells

    def _boxes(
        self, scene: int, rows: Sequence[int]
    ) -> tuple[tuple[int, int], list[tuple[int, int, int, int]] | None]:
        """Without the scene's `width` and `height`, boxes are shares of it."""
        if not self._has_boxes:
            return (UNITS, UNITS), None
        has_size = {"width", "height"} <= self.tables[SCENES].by_key.keys()
        width, height = _numbers(self.tables[SCENES], scene, ("width", "height")) if has_size else (1, 1)
        boxes = []
        for row in rows:
            left, top, right, bottom = box = _numbers(self.tables[OBJECTS], row, BOX)
            if not (
                -width / 2 <= left <= right <= 1.5 * width and -height / 2 <= top <= bottom <= 1.5 * height
            ):
                raise UserError(
                    f"{self.tables[OBJECTS].where(row)}: this is no box in a scene of {width:g} by {height:g}. "
                    f"Correct it, or give {SCENES} the columns width and height."
                )
            left, top, right, bottom = (round(edge * UNITS / max(width, height, 1e-9)) for edge in box)
            boxes.append((left, top, right, bottom))
        return (
            round(width * UNITS / (side := max(width, height, 1e-9))),
            round(height * UNITS / side),
        ), boxes


def _read(path: Path, headings: Sequence[str]) -> Table:
    def is_heading(cell: str) -> bool:
        return header_key(cell) in (*headings, "task", "label", "split")

    table = with_header(path, read_lines(path, is_heading), is_heading)
    table.check_width()
    table.check_distinct([column.key for column in table.columns])
    for heading in headings:
        if heading not in table.by_key:
            raise UserError(
                f"{path} has no column {heading!r}. Its first line must name {', '.join(headings)}."
            )
    if not table.body and headings != HEADINGS[RELATIONS]:
        raise UserError(f"{path} has no row under its first line. Add some.")
    return table


def _check_known(table: Table, row: int, problem: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise UserError(f"{table.where(row)}: {problem} {name!r}. {suggest(name, list(known)[:1000])}")


def _numbers(table: Table, row: int, keys: Sequence[str]) -> list[float]:
    for column in (table.by_key[key] for key in keys):
        if not is_numeric(column.cells[row]):
            raise UserError(
                f"{table.where(row, column)}: {column.cells[row]!r} is no number. Correct the cell."
            )
    return [value_of(table.by_key[key].cells[row]) or 0.0 for key in keys]
