"""A language model's answers: the concepts in one, and the cache that holds one for each prompt."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from datagen.concepts.prompts import Question
from datagen.concepts.reasoning import after_reasoning, has_ended_reasoning
from datagen.storage.folder import Folder

VERSION = 1
"""Part of every answer's key. Raise it when the same model and prompt give another text."""

MAX_CONCEPTS = 8
"""From one answer. A list that runs on drifts from its subject."""

_BULLET = re.compile(r"\s*(?:[-•–]|[*+]\s|\d{1,2}[.)](?!\d))\s*")
_EXPLANATION = re.compile(r":\s|\s[-–—]\s|\s\(")
_MUSING = re.compile(r"think|thought|reason|analy|\b(?:user|examples?|okay|hmm|let|need)\b", re.IGNORECASE)
"""Words with which a model talks to itself."""
_DECORATION = " \t*_`\"'“”.,;:[]"


@dataclass(frozen=True)
class Answer:
    """What the model wrote. It is `truncated` if it ran out of tokens."""

    text: str
    truncated: bool = False

    @property
    def concepts(self) -> list[str]:
        """The items of its list. The model's reasoning gives none."""
        text = after_reasoning(self.text)
        # Reasoning that is cut short may have no mark at all, and it often holds lists of its own.
        if self.truncated and not has_ended_reasoning(self.text) and not _is_bare_list(text):
            return []
        return list_items(text, self.truncated)


def list_items(text: str, truncated: bool) -> list[str]:
    """In lower case, without repeats, explanations or an item that was cut off."""
    lines = text.split("\n")
    bulleted = any(map(_BULLET.match, lines))
    if truncated:
        lines.pop()
    lines = [line for line in lines if line.strip() and not _is_heading(line)]
    if bulleted:
        items = [line[bullet.end() :] for line in lines if (bullet := _BULLET.match(line))]
    elif len(lines) == 1:
        items = lines[0].rpartition(": ")[2].split(",") if _is_enumeration(lines[0]) else []
    else:
        items = [line for line in lines if not line.startswith("```")]
    cleaned = (_clean(item) for item in items)
    return list(dict.fromkeys(item for item in cleaned if any(map(str.isalpha, item))))[:MAX_CONCEPTS]


def _is_heading(line: str) -> bool:
    return line.rstrip("* \r").endswith(":")


def _is_bare_list(cut_text: str) -> bool:
    """Whether its whole lines are the items of one flat list, perhaps under a heading for the user."""
    lines = [line for line in cut_text.lstrip().split("\n")[:-1] if line.strip()]
    if lines and _is_heading(lines[0]) and not _MUSING.search(lines[0]):
        del lines[0]
    return all(_BULLET.match(line) and not line[0].isspace() for line in lines)


def _is_enumeration(line: str) -> bool:
    """Tells "fur, a tail, paws" from a sentence such as "Sorry, I cannot answer that." """
    return line.count(",") >= 2 or not line.rstrip().endswith((".", "!", "?"))


def _clean(item: str) -> str:
    words = " ".join(item.replace("**", "").lower().split())
    printable = "".join(filter(str.isprintable, words))
    return _EXPLANATION.split(printable, maxsplit=1)[0].strip(_DECORATION)


def finished_list(text: str) -> str | None:
    """The list that `text` opens with, once it is over: it is long enough, repeats itself or turns to prose."""
    *lines, last = text.split("\n")
    for count, line in enumerate(lines):
        if not line.startswith("-") or line in lines[:count]:
            return "\n".join(lines[:count])
        if count + 1 == MAX_CONCEPTS:
            return "\n".join(lines[: count + 1])
    return "\n".join(lines) if lines and last and not last.startswith("-") else None


@dataclass(frozen=True)
class AnswerCache:
    """One model's answers, a file for each prompt."""

    folder: Folder

    def get(self, question: Question) -> Answer | None:
        """None if there is no answer with a list, or its file is damaged."""
        answer = self._read(_file(question.key))
        return answer if answer and answer.concepts else None

    def everything(self) -> dict[str, Answer]:
        """By the key of the question, whether or not they have a list."""
        found = {name.removesuffix(".json"): self._read(name) for name in self.folder.sizes()}
        return {key: answer for key, answer in found.items() if answer}

    def forget(self, key: str) -> None:
        self.folder.delete(_file(key))

    def put(self, question: Question, answer: Answer) -> None:
        """An answer without a concept is not kept, so the next attempt asks again."""
        if answer.concepts:
            self.folder.write_sealed(_file(question.key), asdict(question) | asdict(answer))

    def missing(self, questions: Iterable[Question]) -> list[Question]:
        present = set(self.folder.names())
        return [one for one in questions if _file(one.key) not in present or not self.get(one)]

    def count(self, questions: Iterable[Question]) -> int:
        """How many have a file, from one listing."""
        return len(set(self.folder.names()).intersection(_file(one.key) for one in questions))

    def take(self, newer: "AnswerCache", questions: Iterable[Question]) -> None:
        """Replace these answers by those of `newer`, and forget the ones that it lacks."""
        for question in questions:
            if answer := newer.get(question):
                self.put(question, answer)
            else:
                self.forget(question.key)

    def _read(self, name: str) -> Answer | None:
        try:
            stored = self.folder.read_sealed(name)
            return Answer(str(stored["text"]), bool(stored["truncated"]))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None


def _file(key: str) -> str:
    return f"{key}.json"
