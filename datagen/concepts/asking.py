"""Puts questions to an endpoint: how many tokens an answer gets, and what a question without an answer means.

One refused question is that question's fault, as when a content filter objects to a class's name. After several
in a row, a harmless question tells whether the server answers anything at all.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import httpx
from anyio.from_thread import start_blocking_portal

from datagen.common.errors import UserError
from datagen.concepts.answers import Answer
from datagen.concepts.endpoint import Endpoint, Refusal
from datagen.concepts.prompts import Question
from datagen.concepts.reasoning import has_ended_reasoning, has_reasoning
from datagen.concepts.spec import FEWEST_TOKENS, MOST_TOKENS

Keep = Callable[[Question, Answer], None]

_EMPTY_ASKS = 3
"""How often a question is put when its answer has no list."""
_GROWTH = 4
_RUNS_ON_TOKENS = 1500
"""A bare list that is still going after so many tokens will never end, and its start is taken."""
_FAILURES_IN_A_ROW = 5
_HARMLESS = Question("features", "chair")


@dataclass
class _Room:
    """The search for one question's limit, between one that cut its answer and one that the server refused."""

    tokens: int
    too_few: int = 0
    too_many: int | None = None

    def grow(self) -> bool:
        """Whether there is a larger limit to try."""
        self.too_few = self.tokens
        if self.too_many:
            return self._bisect(self.too_many)
        self.tokens = min(_GROWTH * self.tokens, MOST_TOKENS)
        return self.tokens > self.too_few

    def shrink(self) -> bool:
        """Whether there is a smaller limit to try."""
        self.too_many = self.tokens
        return self._bisect(self.too_many)

    def _bisect(self, too_many: int) -> bool:
        self.tokens = (self.too_few + too_many) // 2
        return self.tokens >= max(FEWEST_TOKENS, 1.1 * self.too_few)  # Less than a tenth more is no help.


class Interview:
    """Has at most `concurrency` requests open. Each question starts with the limit that earlier ones needed."""

    def __init__(self, endpoint: Endpoint, keep: Keep) -> None:
        self._endpoint, self._keep = endpoint, keep
        self._tokens = endpoint.spec.max_tokens
        self._model_reasons = False
        self._failures_in_a_row = 0
        self._unanswered: dict[Question, str] = {}

    def ask(self, questions: Sequence[Question]) -> dict[Question, str]:
        """Hand each answer to `keep` as it comes, and return why each of the other questions got none.

        A server that answers nothing ends all with a `UserError`.
        """
        try:
            # The loop gets a thread of its own, because a notebook's thread runs one already.
            with start_blocking_portal() as portal:
                portal.call(self._ask_all, questions)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return {
            question: self._unanswered[question] for question in questions if question in self._unanswered
        }

    async def _ask_all(self, questions: Sequence[Question]) -> None:
        waiting = iter(questions)

        async def work() -> None:
            for question in waiting:
                await self._settle(client, question)

        async with self._endpoint.client() as client, asyncio.TaskGroup() as group:
            for _ in range(self._endpoint.spec.concurrency):
                group.create_task(work())

    async def _settle(self, client: httpx.AsyncClient, question: Question) -> None:
        outcome = await self._outcome(client, question)
        if isinstance(outcome, Answer):
            self._failures_in_a_row = 0
            self._keep(question, outcome)
            return
        self._unanswered[question] = outcome.reason
        self._failures_in_a_row += 1
        if self._failures_in_a_row == _FAILURES_IN_A_ROW:
            await self._check_server(client)
            self._failures_in_a_row = 0

    async def _check_server(self, client: httpx.AsyncClient) -> None:
        if isinstance(outcome := await self._outcome(client, _HARMLESS), Refusal):
            raise UserError(
                f"{self._endpoint.url} gave no list for {_FAILURES_IN_A_ROW} questions in a row, nor for a "
                f"harmless one. {outcome.reason} The answers so far are kept."
            )

    async def _outcome(self, client: httpx.AsyncClient, question: Question) -> Answer | Refusal:
        """Ask again after an empty answer, with more room after a cut one, and with less if that is refused."""
        room, empty_asks = _Room(self._tokens), 0
        outcome: Answer | Refusal
        cut: Answer | None = None
        while True:
            outcome = await self._endpoint.complete(client, question, room.tokens)
            if isinstance(outcome, Refusal):
                # A server that took this prompt before can only object to the new limit.
                is_too_much = outcome.asks_too_much or cut is not None
                if not (is_too_much and room.shrink()):
                    return self._start_of(cut) if cut else outcome
                continue
            self._model_reasons |= has_reasoning(outcome.text)
            if self._is_enough(outcome, room.tokens):
                self._tokens = room.tokens if room.too_many else max(self._tokens, room.tokens)
                return outcome
            if outcome.truncated:
                cut = outcome
                if not room.grow():
                    return self._start_of(cut)
            elif (empty_asks := empty_asks + 1) == _EMPTY_ASKS:
                return Refusal("The model's answer has no list. Choose a model that follows instructions.")

    def _is_enough(self, answer: Answer, tokens: int) -> bool:
        if not answer.truncated:
            return bool(answer.concepts)
        return tokens >= _RUNS_ON_TOKENS and self._starts_a_list(answer)

    def _starts_a_list(self, cut: Answer) -> bool:
        """A model that has been seen to reason has not begun its list before its reasoning is over."""
        return bool(cut.concepts) and (has_ended_reasoning(cut.text) or not self._model_reasons)

    def _start_of(self, cut: Answer) -> Answer | Refusal:
        """When no more room can be had."""
        if self._starts_a_list(cut):
            return cut
        return Refusal(
            "The model spent all the tokens that it can have before it began a list. "
            "Set `reasoning_effort` to `none` or `low`, or choose a model that does not reason."
        )
