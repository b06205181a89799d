"""Answers from an OpenAI-compatible server, such as vLLM, Ollama or a hosted service.

After 408, 409, 425, 429, 5xx, a time-out or a broken reply, the client retries with a back-off from 1 s to 30 s.
If the server rejects `max_tokens` or `temperature`, it sends `max_completion_tokens` or no temperature. Any
other 4xx, or a redirect, ends the extraction. A URL is stored, so its query may hold only Azure's API version.
"""

import asyncio
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import httpx
from pydantic import SecretStr

from datagen.common.errors import UserError
from datagen.common.keys import random_stream
from datagen.concepts.answers import MAX_CONCEPTS, Answer, AnswerCache
from datagen.concepts.prompts import Question
from datagen.concepts.spec import Concepts

LONGEST_WAIT = 600
"""Seconds. A server that asks for a longer pause ends the extraction, which can be resumed."""

Keep = Callable[[Question, Answer], None]
_ROUTE = "/chat/completions"
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 1.0, 30.0
_ASKS = 3
"""How often a question is put when its answer is empty or cut off."""
_MAX_BYTES = 4 * 2**20


def chat_url(endpoint: str) -> str:
    """Where to post, given a server's address, its base URL or the whole route."""
    example = "Write it as in http://localhost:11434/v1."
    # The address is not repeated: it may hold a secret.
    if any(mark in re.sub(r"\?api-version=[\w.-]+\s*$", "", endpoint) for mark in "@?#"):
        raise UserError(
            "The endpoint is stored with the results, so it must have no user name, password or query but Azure's "
            "`api-version`. "
            f"{example} A key goes into the environment variable that `key_variable` names."
        )
    try:
        url = httpx.URL(endpoint.strip())
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable or len(endpoint.split()) > 1:
        raise UserError(f"The endpoint {endpoint!r} is not an http or https URL. {example}")
    return str(url.copy_with(path=(url.path.rstrip("/").removesuffix(_ROUTE) or "/v1") + _ROUTE))


def read_key(variable: str) -> SecretStr | None:
    """The key in this process's environment, wrapped so that printing it shows only stars."""
    key = os.environ.get(variable, "").strip()
    if not all("!" <= letter <= "~" for letter in key):
        raise UserError(
            f"The key in {variable} has a space, a line break or a non-ASCII letter. Set it again."
        )
    return SecretStr(key) if key else None


def retry_after(header: str | None, now: float) -> float:
    """The seconds that a Retry-After header asks for, as a number or a date; 0 if it says neither."""
    with suppress(ValueError):
        return max(0.0, float(header or ""))
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header or "")
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now)
    return 0.0


class _Passing(Exception):
    """A failure that another try may not meet."""


class Endpoint:
    """A client with at most `spec.concurrency` requests open. A Retry-After pauses all of them."""

    def __init__(
        self,
        spec: Concepts,
        key: SecretStr | None = None,
        *,
        sleep: Callable[[float], Any] = asyncio.sleep,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.spec, self.url = spec, chat_url(spec.endpoint or "")
        self._key = key or read_key(spec.key_variable)
        self._sleep, self._clock = sleep, clock
        self._paused_until = clock()
        self._limit_field = "max_tokens"
        self._sampling = {"temperature": 0}

    def answer(self, questions: Sequence[Question], keep: Keep) -> None:
        """Hand each answer to `keep` as it comes. The first lasting failure ends all with a `UserError`."""
        try:
            asyncio.run(self._answer_all(questions, keep))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _answer_all(self, questions: Sequence[Question], keep: Keep) -> None:
        waiting = iter(questions)

        async def work() -> None:
            for question in waiting:
                keep(question, await self._ask(client, question))

        headers = {"Authorization": f"Bearer {self._key.get_secret_value()}"} if self._key else {}
        if self._key and "?api-version=" in self.url:
            headers = {"api-key": self._key.get_secret_value()}
        limits = httpx.Limits(max_connections=self.spec.concurrency)
        client = httpx.AsyncClient(headers=headers, limits=limits, timeout=None)
        async with client, asyncio.TaskGroup() as group:
            for _ in range(self.spec.concurrency):
                group.create_task(work())

    async def _ask(self, client: httpx.AsyncClient, question: Question) -> Answer:
        """Ask again after an empty answer, and with more room after a truncated one; keep the fullest."""
        answers, tokens = [], self.spec.max_tokens
        for _ in range(_ASKS):
            answers.append(answer := await self._persist(client, question, tokens))
            if len(answer.concepts) >= (MAX_CONCEPTS if answer.truncated else 1):
                return answer
            if answer.truncated:
                tokens *= 4
        return max(answers, key=lambda answer: len(answer.concepts))

    async def _persist(self, client: httpx.AsyncClient, question: Question, tokens: int) -> Answer:
        jitter = random_stream(0, "back-off", question.key)
        for attempt in range(self.spec.retries + 1):
            if attempt:
                back_off = min(_FIRST_BACK_OFF * 2 ** (attempt - 1), _LONGEST_BACK_OFF)
                await self._sleep(back_off * jitter.uniform(0.5, 1))
            while (pause := self._paused_until - self._clock()) > 0:
                await self._sleep(pause)
            try:
                return await self._request(client, question, tokens)
            except _Passing as failure:
                reason = str(failure)
        tries = f"{self.spec.retries + 1} tries" if self.spec.retries else "1 try"
        raise UserError(
            f"{self.url} gave no answer about {question.name!r} in {tries}: {reason}. Check the server and "
            "`endpoint`, then run the command again: the answers so far are kept."
        )

    async def _request(self, client: httpx.AsyncClient, question: Question, tokens: int) -> Answer:
        body = {"model": self.spec.model, "messages": question.messages, self._limit_field: tokens}
        body |= self._sampling
        response, text = await self._post(client, body)
        status = response.status_code
        if response.is_success:
            return _read_answer(text)
        if status in (408, 409, 425, 429) or status >= 500:
            self._pause(retry_after(response.headers.get("Retry-After"), time.time()))
            raise _Passing(f"HTTP {status}{self._quote(text)}")
        if status == 400 and re.search(r"limit was reached|higher max_(completion_)?tokens", text):
            return Answer("", True)  # A model that reasons has spent all its tokens on that.
        # Some hosted models know the limit by a newer name, and take no temperature.
        if status == 400 and "max_tokens" in body and "max_completion_tokens" in text:
            self._limit_field = "max_completion_tokens"
        elif status == 400 and "temperature" in body and "temperature" in text:
            self._sampling = {}
        else:
            raise self._refusal(status, text)
        return await self._request(client, question, tokens)

    async def _post(self, client: httpx.AsyncClient, body: dict[str, Any]) -> tuple[httpx.Response, str]:
        """The time-out covers the whole exchange; httpx's own would start again with every byte."""
        received = bytearray()
        request = client.stream("POST", self.url, json=body)
        try:
            async with asyncio.timeout(self.spec.timeout), request as response:
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > _MAX_BYTES:
                        raise UserError(f"{self.url} sent over {_MAX_BYTES >> 20} MB. Check `endpoint`.")
        except TimeoutError:
            raise _Passing(f"it took longer than the `timeout` of {self.spec.timeout:g} s") from None
        except httpx.HTTPError as error:
            raise _Passing(f"{type(error).__name__}{self._quote(str(error))}") from None
        return response, received.decode(errors="replace")

    def _pause(self, seconds: float) -> None:
        if seconds > LONGEST_WAIT:
            raise UserError(
                f"{self.url} asks for a pause of {seconds:,.0f} s. Run the command again after that: "
                "the answers so far are kept."
            )
        self._paused_until = max(self._paused_until, self._clock() + seconds)

    def _refusal(self, status: int, text: str) -> UserError:
        name = self.spec.key_variable
        if status in (401, 403):  # The reply is left out, since servers quote parts of the key.
            if self._key:
                return UserError(f"{self.url} refuses the key in {name} (HTTP {status}). Check the key.")
            return UserError(f"{self.url} needs a key (HTTP {status}). Set the environment variable {name}.")
        if 300 <= status < 400:
            return UserError(f"{self.url} redirects (HTTP {status}). Give the final address as `endpoint`.")
        return UserError(
            f"{self.url} refuses the request: HTTP {status}{self._quote(text)}. Check `endpoint`, which "
            f"usually ends in /v1, and that the server has the model {self.spec.model!r}."
        )

    def _quote(self, text: str) -> str:
        """The start of a server's words in brackets, without the key."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            error = json.loads(text)["error"]
            text = str(error["message"] if isinstance(error, dict) else error)
        if self._key:
            text = text.replace(self._key.get_secret_value(), "***")
        text = "".join(filter(str.isprintable, " ".join(text.split())))[:200]
        return f" ({text})" if text else ""


def _read_answer(text: str) -> Answer:
    try:
        choice = json.loads(text)["choices"][0]
        content = choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        return Answer(content.replace("\r\n", "\n"), choice.get("finish_reason") == "length")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _Passing("the reply is not a chat completion") from None


@dataclass
class AskEndpoint:
    """Puts one batch to the server. A single actor does, so its limit on requests is the cluster's."""

    batches: Sequence[Sequence[Question]]
    cache: AnswerCache
    spec: Concepts
    key: SecretStr | None

    @cached_property
    def _client(self) -> Endpoint:
        return Endpoint(self.spec, self.key)

    def __call__(self, item: int) -> None:
        self._client.answer(self.cache.missing(self.batches[item]), self.cache.put)
