"""The parts that a report is put together from. The template draws each by its class's name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.filesize import decimal

from orchestrator.run_folder.results_json import ArmResults

MISSING = "–"
_PADDING = 3
"""Of a cell on the page, in characters."""


class Number(str):
    """A cell that shows a number. `value` is None when there is none, and `reason` may then say why."""

    value: float | None
    std: float | None
    reason: str

    def __new__(cls, text: str, value: float | None, std: float | None = None, reason: str = "") -> "Number":
        cell = super().__new__(cls, text)
        cell.value, cell.std, cell.reason = value, std, reason
        return cell


class Latex(str):
    """A label that its user has marked as LaTeX. All other text is escaped."""


@dataclass(frozen=True)
class TextTable:
    name: str
    """The stem of its files."""
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    best: frozenset[tuple[int, int]] = frozenset()
    """The rows and columns of the cells to mark."""
    shown: dict[str, str] = field(default_factory=dict)
    """Shorter headings for the page, where the neighbouring column says the rest."""
    legend: Sequence[str] = ()
    """Short lines that LaTeX prints under the table."""
    best_caption: str = ""
    """What the marks mean, for the page."""
    groups: Sequence[str] = ()
    """For LaTeX: the titles of equally wide groups of columns, which follow the first column."""
    most_characters: int | None = None
    """Where the page shows a wider table in parts, one below the other."""

    def parts(self, widths: Sequence[int], most: int) -> list[list[int]]:
        """The columns of each part that is at most so wide. Each starts with the first column.

        A column with a `shown` heading stays beside its neighbour.
        """
        units: list[list[int]] = []
        for column in range(1, len(self.header)):
            if units and self.header[column] in self.shown:
                units[-1].append(column)
            else:
                units.append([column])
        parts = [[0]]
        for unit in units:
            if parts[-1][1:] and sum(widths[column] for column in parts[-1] + unit) > most:
                parts.append([0])
            parts[-1] += unit
        return parts if self.header else []

    def parts_on_a_page(self) -> list[list[int]]:
        if self.most_characters is None:
            return [list(range(len(self.header)))]
        words = ([*heading.split(), *cells] for heading, *cells in zip(self.header, *self.rows, strict=True))
        return self.parts([_PADDING + max(map(len, column)) for column in words], self.most_characters)

    def numeric(self, column: int) -> bool:
        return all(isinstance(row[column], Number) for row in self.rows)


def number(value: float | None, std: float | None = None, digits: int = 3, reason: str = "") -> Number:
    if value is None:
        return Number(MISSING, None, reason=reason)
    return Number(f"{value:z.{digits}f}" + ("" if std is None else f" ± {std:.{digits}f}"), value, std)


def summarised(arm: ArmResults, metric: str) -> Number:
    if not (summary := arm.summary.get(metric)):
        return number(None)
    digits = 1 if metric.startswith(("concepts_used", "concepts_per_class")) else 3
    return number(summary.mean, summary.std, digits, summary.reason or "")


def margin(arm: ArmResults, metric: str) -> float | None:
    """From the mean to the farther end of its 95% interval, where it has one."""
    if not (ends := arm.intervals.get(metric)) or (mean := arm.mean(metric)) is None:
        return None
    return max(abs(end - mean) for end in ends)


def chance(arm: ArmResults, metric: str | None = None) -> float | None:
    """The best score of a model that ignores the image, by default in the headline."""
    metric = metric or arm.headline
    scores = [seed.chance[metric] for seed in arm.seeds if metric in seed.chance]
    return sum(scores) / len(scores) if scores else None


def kept_bytes(arm: ArmResults) -> Number:
    """All that the method carries from one task to the next, in the seed that keeps most."""
    most = max((seed.memory.kept_bytes for seed in arm.seeds), default=None)
    return Number(MISSING if most is None else decimal(most), most)


@dataclass(frozen=True)
class Picture:
    name: str
    """The stem of its file."""
    title: str
    caption: str
    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]
    wide: bool = False


@dataclass(frozen=True)
class ConceptCard:
    """A discovered concept. Its images are WebP."""

    name: str
    match: str | None
    score: float
    detail: str
    most: Sequence[bytes]
    least: Sequence[bytes]


@dataclass(frozen=True)
class ClassCard:
    name: str
    image: bytes | None
    concepts: Sequence[tuple[str, float, bool]]
    """Each one's name, its mean probability, and whether the class is labelled with it."""


@dataclass(frozen=True)
class CropCard:
    """A concept of objects."""

    name: str
    match: str | None
    crops: Sequence[bytes]


@dataclass(frozen=True)
class RuleCard:
    task: str
    detail: str
    english: str
    prolog: str
    true: str | None
    rivals: Sequence[str] = ()


@dataclass(frozen=True)
class Cards:
    cards: Sequence[ConceptCard] | Sequence[ClassCard] | Sequence[CropCard] | Sequence[RuleCard]


@dataclass(frozen=True)
class Sheet:
    """One WebP image across the page."""

    caption: str
    image: bytes


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Fold:
    title: str
    blocks: Sequence["Block"]
    open: bool = False


Block = str | Code | TextTable | Pictures | Cards | Sheet | Fold
"""A string is a paragraph."""


def leaves(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from leaves(block.blocks) if isinstance(block, Fold) else [block]
