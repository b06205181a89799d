"""Files that leave several readings are refused, with each reading and the settings that choose it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from datagen.common.errors import UserError
from datagen.manifest.checks import check_can_be_divided
from datagen.manifest.settings import Choice, Settings
from datagen.manifest.summary import in_one_line
from datagen.manifest.table import Manifest
from datagen.tables.settings import assignment

MOST_READINGS = 16
_MOST_ATTEMPTS = 120

Read = Callable[[Settings], Manifest]


class QuestionError(UserError):
    """Each of the `choices`, the likeliest first, settles the problem. Other questions may follow."""

    def __init__(self, problem: str, choices: Sequence[Choice] = ()) -> None:
        super().__init__(problem)
        self.choices = choices


class _Reading(NamedTuple):
    choice: Choice
    manifest: Manifest


def settled(read: Read, settings: Settings) -> Manifest:
    """The one reading. A question becomes an error that lists the readings, each of which has been tried."""
    try:
        return read(settings)
    except QuestionError as question:
        explorer = _Explorer(read, settings)
        readings = list(islice(explorer.readings({}, question), MOST_READINGS))
        readings.sort(key=lambda reading: reading.choice.get("splits_from") == "seed")
        raise UserError(_in_words(question, readings, explorer.faults)) from None


class _Explorer:
    """Follows each choice through the further questions that it meets."""

    def __init__(self, read: Read, settings: Settings) -> None:
        self._read, self._settings = read, settings
        self._tried: list[Choice] = []
        self._found: list[Manifest] = []
        self.faults: list[tuple[Choice, UserError]] = []

    def readings(self, chosen: Choice, question: QuestionError) -> Iterator[_Reading]:
        """The choices take turns, so that one with many further questions does not crowd out the others."""
        waiting = deque(self._followed({**chosen, **choice}) for choice in question.choices)
        while waiting:
            if reading := next(branch := waiting.popleft(), None):
                yield reading
                waiting.append(branch)

    def _followed(self, choice: Choice) -> Iterator[_Reading]:
        if choice in self._tried or len(self._tried) == _MOST_ATTEMPTS:
            return
        self._tried.append(choice)
        settings = self._settings.changed(choice)
        try:
            manifest = self._read(settings)
            check_can_be_divided(manifest, settings)
        except QuestionError as question:
            self.faults.append((choice, question))
            yield from self.readings(choice, question)
        except UserError as error:
            self.faults.append((choice, error))
        else:
            if not any(_have_same_samples(manifest, other) for other in self._found):
                self._found.append(manifest)
                yield _Reading(choice, manifest)


def _have_same_samples(first: Manifest, second: Manifest) -> bool:
    parts = ("rows", "groups", "experiences", "all_concepts")
    return first.classes.names == second.classes.names and all(
        getattr(first, part) == getattr(second, part) for part in parts
    )


def _in_words(
    question: QuestionError, readings: Sequence[_Reading], faults: list[tuple[Choice, UserError]]
) -> str:
    if not readings:
        return "\n".join([str(question), *(f"With {flags(choice)}: {error}" for choice, error in faults[:2])])
    lines = [f"{question} {'Choose one reading' if readings[1:] else 'It can be read like this'}:"]
    for reading in readings:
        lines += [f"  {in_one_line(reading.manifest)}", f"      {flags(reading.choice)}"]
    if len(readings) == MOST_READINGS:
        lines.append("There may be more. `data.layout` and `data.columns` can state any other.")
    return "\n".join(lines)


def flags(choice: Choice) -> str:
    """As a shell takes them."""
    return " ".join(f"--set {assignment(f'data.{key}', value)}" for key, value in choice.items())
