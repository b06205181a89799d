"""One request to an OpenAI-compatible server, such as vLLM, Ollama or a hosted service.

After 408, 409, 425, 429, 5xx, a time-out or a broken reply, the client retries with a back-off from 1 s to 30 s.
If the server rejects `max_tokens` or `temperature`, it sends `max_completion_tokens` or no temperature. A 4xx
that may concern only this prompt is a `Refusal`. Any other, or a redirect, ends the extraction. A URL is stored,
so its query may hold only Azure's API version.

The `openai` client would replace only the retries. It cannot pause all requests, cap a reply's size, or time
out a reply that trickles in.
"""

import asyncio
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from datagen.common.errors import UserError
from datagen.common.keys import random_stream
from datagen.concepts.answers import Answer
from datagen.concepts.credentials import ROUTE, credentials_for
from datagen.concepts.prompts import Question
from datagen.concepts.spec import Concepts

LONGEST_WAIT = 600
"""Seconds. A server that asks for a longer pause ends the extraction, which can be resumed."""

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 1.0, 30.0
_MAX_BYTES = 4 * 2**20
_ABOUT_ONE_PROMPT = (400, 403, 413, 422, 451)
_CUT = ("length", "max_tokens", "model_length", "abort", "error")
"""The values of `finish_reason` for an answer that the model did not end itself."""
# Servers give these two causes no code of their own.
_TOKENS_SPENT = re.compile(r"limit was reached|higher max_(completion_)?tokens")
_TOO_MANY_TOKENS = re.compile(
    r"context[ _](length|window|size)|max_model_len|max_new_tokens|tokens.{0,40}(too large|exceed|must be|>)"
)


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
    return str(url.copy_with(path=(url.path.rstrip("/").removesuffix(ROUTE) or "/v1") + ROUTE))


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


@dataclass(frozen=True)
class Refusal:
    """Why one question got no list. Other questions may still get one."""

    reason: str
    """Whole sentences, with the fix."""
    asks_too_much: bool = False
    """Whether a lower limit on the answer's tokens may be accepted."""


class Endpoint:
    """A server, with what has been learnt about it. A Retry-After pauses all requests to it."""

    def __init__(
        self,
        spec: Concepts,
        *,
        sleep: Callable[[float], Any] = asyncio.sleep,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.spec, self.url = spec, chat_url(spec.endpoint or "")
        self._credentials = credentials_for(self.url, spec.key_variable)
        self._sleep, self._clock = sleep, clock
        self._paused_until = clock()
        self._limit_field = "max_tokens"
        self._sampling = {"temperature": 0}

    def client(self) -> httpx.AsyncClient:
        """It follows no redirect, and takes no proxy that could read the key."""
        headers = {}
        if key := self._credentials.key:
            secret, is_azure = key.get_secret_value(), "?api-version=" in self.url
            headers = {"api-key": secret} if is_azure else {"Authorization": f"Bearer {secret}"}
        is_key_exposed = bool(key) and httpx.URL(self.url).scheme == "http"
        limits = httpx.Limits(max_connections=self.spec.concurrency)
        return httpx.AsyncClient(
            headers=headers, limits=limits, timeout=None, follow_redirects=False, trust_env=not is_key_exposed
        )

    async def complete(self, client: httpx.AsyncClient, question: Question, tokens: int) -> Answer | Refusal:
        """Retry while the failure may pass. One that lasts is a `UserError`."""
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

    async def _request(self, client: httpx.AsyncClient, question: Question, tokens: int) -> Answer | Refusal:
        body = {"model": self.spec.model, "messages": question.messages, self._limit_field: tokens}
        body |= self._sampling
        if self.spec.reasoning_effort:
            body["reasoning_effort"] = self.spec.reasoning_effort
        response, text = await self._post(client, body)
        status = response.status_code
        if response.is_success:
            return _read_answer(text)
        if status in (408, 409, 425, 429) or status >= 500:
            self._pause(retry_after(response.headers.get("Retry-After"), time.time()))
            raise _Passing(f"HTTP {status}{self._quote(text)}")
        if status not in _ABOUT_ONE_PROMPT:
            raise UserError(self._failure(status, text))
        if _TOKENS_SPENT.search(text):
            return Answer("", truncated=True)  # A model that reasons has spent all its tokens on that.
        asks_too_much = _TOO_MANY_TOKENS.search(text) is not None
        if not asks_too_much and self._adapt(body, text):
            return await self._request(client, question, tokens)
        return Refusal(self._refusal(status, text), asks_too_much)

    def _adapt(self, body: dict[str, Any], complaint: str) -> bool:
        """Some hosted models know the limit by a newer name, and take no temperature."""
        if "max_tokens" in body and "max_completion_tokens" in complaint:
            self._limit_field = "max_completion_tokens"
        elif "temperature" in body and "temperature" in complaint:
            self._sampling = {}
        else:
            return False
        return True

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

    def _refusal(self, status: int, text: str) -> str:
        if status == 403:  # The reply is left out, since servers quote parts of the key.
            return f"The server forbids the request (HTTP 403). {self._key_advice()}"
        advice = f" {self._key_advice()}" if self._credentials.is_withheld else ""
        return f"The server refuses the request: HTTP {status}{self._quote(text)}.{advice}"

    def _failure(self, status: int, text: str) -> str:
        if status == 401:
            problem = "refuses the key" if self._credentials.key else "needs a key"
            return f"{self.url} {problem} (HTTP 401). {self._key_advice()}"
        if 300 <= status < 400:
            return f"{self.url} redirects (HTTP {status}). Give the final address as `endpoint`."
        advice = f" {self._key_advice()}" if self._credentials.is_withheld else ""
        return (
            f"{self.url} refuses the request: HTTP {status}{self._quote(text)}. Check `endpoint`, which "
            f"usually ends in /v1, and that the server has the model {self.spec.model!r}.{advice}"
        )

    def _key_advice(self) -> str:
        return self._credentials.advice(self.url.partition("?")[0].removesuffix(ROUTE))

    def _quote(self, text: str) -> str:
        """The start of a server's words in brackets, without the key."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            error = json.loads(text)["error"]
            text = str(error["message"] if isinstance(error, dict) else error)
        if key := self._credentials.key:
            text = text.replace(key.get_secret_value(), "***")
        text = "".join(filter(str.isprintable, " ".join(text.split())))[:200]
        return f" ({text})" if text else ""


def _read_answer(text: str) -> Answer | Refusal:
    try:
        choice = json.loads(text)["choices"][0]
        ending = str(choice.get("finish_reason")).lower()
        if ending == "content_filter":
            return Refusal("The server's content filter stopped the answer.")
        content = choice["message"].get("content") or ""
        if isinstance(content, list):  # Parts of other types hold reasoning.
            texts = (part for part in content if part.get("type", "text") in ("text", "output_text"))
            content = "".join(part.get("text", "") for part in texts)
        return Answer(content.replace("\r\n", "\n"), ending in _CUT)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _Passing("the reply is not a chat completion") from None
