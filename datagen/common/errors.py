"""The exceptions that commands tell apart. Nearly all are mistakes that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input or a bad environment. The message names the cause and the fix; commands exit with code 2."""


class MethodError(Exception):
    """A method's code raised an exception. Commands print its traceback, and exit with code 1."""

    def __init__(self, traceback: str, gist: str) -> None:
        """`gist` is one line that names the run and the exception."""
        super().__init__(traceback, gist)
        self.traceback, self.gist = traceback, gist

    def __str__(self) -> str:
        return f"{self.traceback}Error: {self.gist}"


class LostWorkerError(ConnectionError):
    """Another worker of the same run is gone."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to `name`, or lists some when none is near."""
    by_fold = {str(option).casefold(): str(option) for option in known}
    near = get_close_matches(str(name).casefold(), by_fold, n=3, cutoff=0.6)
    if near:
        return "Did you mean " + " or ".join(repr(by_fold[option]) for option in near) + "?"
    if not by_fold:
        return "There are none to choose from."
    options = list(by_fold.values())
    return "Choose from: " + ", ".join(options[:20]) + (", ..." if len(options) > 20 else ".")
