import asyncio
import threading

import pytest

from datagen.common.errors import UserError
from datagen.concepts.answers import AnswerCache
from datagen.concepts.endpoint import AskEndpoint, Endpoint, chat_url, read_key, retry_after
from datagen.concepts.prompts import Question, questions_about
from datagen.concepts.spec import Concepts
from datagen.storage.folder import Folder
from tests.llm_server import Reply, llm_server, plain_answer

KEY, VARIABLE = "sk-made-up-0123", "CONCEPTS_TEST_KEY"
GOOD = Reply("- fur\n- paws")
BEAR = Question("features", "bear")


class Clock:
    """Time that passes only when it is slept."""

    def __init__(self):
        self.now, self.sleeps = 0.0, []

    async def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds
        await asyncio.sleep(0)


def spec_for(server, **settings):
    return Concepts(**{"endpoint": server.url, "model": "parrot", "key_variable": VARIABLE, **settings})


def ask(server, questions=(BEAR,), clock=None, **settings):
    clock, answers = clock or Clock(), {}
    client = Endpoint(spec_for(server, **settings), sleep=clock.sleep, clock=lambda: clock.now)
    client.answer(questions, answers.__setitem__)
    return [answers[question].concepts for question in questions]


def test_the_request(monkeypatch):
    with llm_server(GOOD, GOOD) as server:
        assert ask(server) == [["fur", "paws"]]
        monkeypatch.setenv(VARIABLE, KEY + "\n")
        ask(server)
    assert [request.authorization for request in server.requests] == [None, f"Bearer {KEY}"]
    body = server.requests[0].body
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("parrot", 0, 96)
    assert [turn["role"] for turn in body["messages"]] == ["user", "assistant"] * 3 + ["user"]
    assert server.requests[0].subject == "bear"
    assert KEY not in repr(read_key(VARIABLE))


def test_retry_after_is_waited_out():
    clock = Clock()
    with llm_server(Reply(status=429, headers={"Retry-After": "42"}), GOOD) as server:
        assert ask(server, clock=clock) == [["fur", "paws"]]
    assert clock.now == pytest.approx(42)


def test_a_very_long_pause_is_not_waited_out():
    with llm_server(Reply(status=429, headers={"Retry-After": "86400"})) as server:  # noqa: SIM117
        with pytest.raises(UserError, match="pause of 86,400 s"):
            ask(server)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("0.5", 0.5),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("-3", 0),
        ("nan", 0),
        ("soon", 0),
        (None, 0),
    ],
)
def test_forms_of_retry_after(header, seconds):
    assert retry_after(header, now=100) == seconds


def test_back_off_doubles_and_the_last_failure_is_named(monkeypatch):
    monkeypatch.setenv(VARIABLE, KEY)
    clock = Clock()
    with (
        llm_server(respond=lambda _: Reply(f"{KEY} broke me", 500)) as server,
        pytest.raises(UserError, match=r"'bear' in 4 tries: HTTP 500 \(\*\*\* broke me\)"),
    ):
        ask(server, clock=clock, retries=3)
    assert len(server.requests) == 4
    assert all(most / 2 <= slept <= most for slept, most in zip(clock.sleeps, (1, 2, 4), strict=True))


@pytest.mark.parametrize(
    "first",
    [
        Reply(status=500),
        Reply(status=429),
        Reply(""),
        Reply(None),
        Reply("Sorry, I cannot help with that."),
        Reply("- fur", fault="cut"),
        Reply(raw=b"<html>"),
        Reply(raw=b'{"choices": []}'),
    ],
)
def test_a_passing_failure_is_retried(first):
    with llm_server(first, GOOD) as server:
        assert ask(server) == [["fur", "paws"]]
    assert len(server.requests) == 2


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_time_out(fault):
    with llm_server(respond=lambda _: Reply(fault=fault)) as server:  # noqa: SIM117
        with pytest.raises(UserError, match=r"2 tries: it took longer than the `timeout` of 0\.2 s"):
            ask(server, timeout=0.2, retries=1)


def test_a_truncated_answer_gets_more_room_and_never_gives_half_a_concept():
    cut = Reply("- fur\n- sharp cl", finish_reason="length")
    with llm_server(cut, GOOD, cut, cut, cut) as server:
        assert ask(server) == [["fur", "paws"]]
        assert ask(server) == [["fur"]]
    assert [request.body["max_tokens"] for request in server.requests] == [96, 384, 96, 384, 1536]


@pytest.mark.parametrize(
    ("reply", "key", "message"),
    [
        (Reply(f"wrong key {KEY[:9]}", 401), KEY, f"refuses the key in {VARIABLE}"),
        (Reply(status=401), "", f"Set the environment variable {VARIABLE}"),
        (Reply("no such model", 404), KEY, r"no such model.*has the model 'parrot'"),
        (Reply(status=307, headers={"Location": "/v1/chat/completions"}), KEY, "redirects"),
    ],
)
def test_a_refusal_is_not_retried(monkeypatch, reply, key, message):
    monkeypatch.setenv(VARIABLE, key)
    with llm_server(reply) as server, pytest.raises(UserError, match=message) as error:
        ask(server)
    assert len(server.requests) == 1
    assert KEY[:9] not in str(error.value)


def test_a_key_that_no_header_can_hold_is_not_repeated(monkeypatch):
    monkeypatch.setenv(VARIABLE, "first\nsecond")
    with pytest.raises(UserError, match=VARIABLE) as error:
        read_key(VARIABLE)
    assert "second" not in str(error.value)


def test_a_server_that_takes_other_parameters():
    refusals = Reply("Use 'max_completion_tokens'.", 400), Reply("'temperature' is unsupported.", 400)
    with llm_server(*refusals, GOOD) as server:
        assert ask(server) == [["fur", "paws"]]
    assert set(server.requests[-1].body) == {"model", "messages", "max_completion_tokens"}


def test_concurrency_is_reached_and_not_passed():
    together = threading.Barrier(3, timeout=30)

    def respond(request):
        together.wait()
        return plain_answer(request)

    with llm_server(respond=respond) as server:
        answers = ask(server, questions_about(["ab", "cd", "ef", "gh"]), concurrency=3)
    assert [answer[0] for answer in answers] == ["zz ba qq", "zz dc qq", "zz fe qq", "zz hg qq"] * 3
    assert server.most_open == 3


def test_only_what_is_missing_damaged_or_empty_is_asked_again(tmp_path):
    questions, cache = [Question("features", name) for name in "abcde"], AnswerCache(Folder(tmp_path))
    with llm_server(GOOD, GOOD, *[Reply("")] * 3, Reply(status=401)) as server:
        work = AskEndpoint([questions], cache, spec_for(server, concurrency=1), None)
        with pytest.raises(UserError):
            work(0)
        (tmp_path / f"{questions[0].key}.json").write_text("{")
        work(0)
    assert "".join(request.subject for request in server.requests) == "abcccd" + "acde"
    assert cache.missing(questions) == []


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_forms_of_an_address(ending):
    assert chat_url(f"http://localhost:8000{ending}") == "http://localhost:8000/v1/chat/completions"


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8000",
        "ftp://a",
        "http://",
        "http://a:b",
        "http://a b",
        "http://u:hush@a",
        "http://a?k=hush",
        "http://a?api-version=1&k=hush",
    ],
)
def test_bad_addresses(url):
    with pytest.raises(UserError, match="Write it as in") as error:
        chat_url(url)
    assert "hush" not in str(error.value)


def test_azure_gets_its_version_and_its_header(monkeypatch):
    monkeypatch.setenv(VARIABLE, KEY)
    with llm_server(GOOD) as server:
        assert ask(server, endpoint=f"{server.url}?api-version=2024-10-21") == [["fur", "paws"]]
    assert server.requests[0].azure == ("api-version=2024-10-21", KEY)


def test_a_model_that_reasons_until_its_tokens_are_spent_gets_more():
    spent = "Could not finish the message because max_tokens or model output limit was reached."
    with llm_server(Reply(spent, 400), GOOD) as server:
        assert ask(server) == [["fur", "paws"]]
    assert [request.body["max_tokens"] for request in server.requests] == [96, 384]
