"""Finds the cached answers in which releases up to 0.2 took reasoning for concepts.

Only the lists that were made from those answers need a new key. The finding is recorded beside the answers before
any new one is written, so it is made once and never changes.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from datagen.concepts.answers import Answer, AnswerCache, list_items
from datagen.concepts.reasoning import has_ended_reasoning, has_reasoning

_RECORD = "misread.json"
_REMOVED_BEFORE = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


class Misread:
    """`began_in_reasoning` tells whether the model's prompt left it reasoning, so that no answer is one."""

    def __init__(self, cache: AnswerCache, began_in_reasoning: Callable[[], bool]) -> None:
        self._cache = cache
        recorded = self._recorded()
        self.is_recorded = recorded is not None
        answers = {} if self.is_recorded else cache.everything()
        self._useless = set(answers) if answers and began_in_reasoning() else _cut_in_reasoning(answers)
        found = self._useless | {key for key, answer in answers.items() if _reads_otherwise(answer)}
        self.keys = frozenset(recorded or found)
        """Those of the questions."""

    def settle(self) -> None:
        """Record the finding, and forget what cannot be read again. Call it while holding the answers' folder."""
        if self._recorded() is None:
            self._cache.folder.write_sealed(_RECORD, {"questions": sorted(self.keys)})
            for key in self._useless:
                self._cache.forget(key)
        self.is_recorded = True

    def _recorded(self) -> list[str] | None:
        with suppress(FileNotFoundError, ValueError, KeyError):
            return self._cache.folder.read_sealed(_RECORD)["questions"]
        return None


def _reads_otherwise(answer: Answer) -> bool:
    return list_items(_REMOVED_BEFORE.sub("", answer.text), answer.truncated) != answer.concepts


def _cut_in_reasoning(answers: dict[str, Answer]) -> set[str]:
    """Of a model that reasons, the answers that were cut before the reasoning ended."""
    if not any(has_reasoning(answer.text) for answer in answers.values()):
        return set()
    return {
        key for key, answer in answers.items() if answer.truncated and not has_ended_reasoning(answer.text)
    }
