import asyncio
import threading

import pytest

from datagen.common.errors import UserError
from datagen.concepts.answers import AnswerCache
from datagen.concepts.asking import Interview
from datagen.concepts.endpoint import Endpoint, chat_url, retry_after
from datagen.concepts.prompts import Question, questions_about
from datagen.concepts.spec import Concepts
from datagen.storage.folder import Folder
from tests.llm_server import Reply, llm_server, plain_answer

KEY, VARIABLE = "sk-made-up-0123", "CONCEPTS_TEST_API_KEY"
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


def interview(server, questions=(BEAR,), clock=None, **settings):
    """The answers, and why the other questions got none."""
    clock, answers = clock or Clock(), {}
    endpoint = Endpoint(spec_for(server, **settings), sleep=clock.sleep, clock=lambda: clock.now)
    unanswered = Interview(endpoint, answers.__setitem__).ask(questions)
    return answers, unanswered


def ask(server, questions=(BEAR,), clock=None, **settings):
    answers, _ = interview(server, questions, clock, **settings)
    return [answers[question].concepts for question in questions]


def features_of(names):
    return [Question("features", name) for name in names]


def pair(monkeypatch, server, key=KEY):
    monkeypatch.setenv(VARIABLE, key)
    monkeypatch.setenv("CONCEPTS_TEST_BASE_URL", server.url)


def test_the_request(monkeypatch):
    with llm_server(GOOD, GOOD) as server:
        assert ask(server) == [["fur", "paws"]]
        pair(monkeypatch, server, KEY + "\n")
        ask(server, reasoning_effort="none")
    assert [request.body.get("reasoning_effort") for request in server.requests] == [None, "none"]
    assert [request.authorization for request in server.requests] == [None, f"Bearer {KEY}"]
    body = server.requests[0].body
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("parrot", 0, 96)
    assert [turn["role"] for turn in body["messages"]] == ["user", "assistant"] * 3 + ["user"]
    assert server.requests[0].subject == "bear"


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
    clock = Clock()
    with (
        llm_server(respond=lambda _: Reply(f"{KEY} broke me", 500)) as server,
        pytest.raises(UserError, match=r"'bear' in 4 tries: HTTP 500 \(\*\*\* broke me\)"),
    ):
        pair(monkeypatch, server)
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
        (Reply(f"wrong key {KEY[:9]}", 401), KEY, f"refuses the key .*Check the key in {VARIABLE}"),
        (Reply(status=401), "", f"set the environment variable {VARIABLE}"),
        (Reply("no such model", 404), KEY, r"no such model.*has the model 'parrot'"),
        (Reply(status=307, headers={"Location": "/v1/chat/completions"}), KEY, "redirects"),
    ],
)
def test_a_refusal_is_not_retried(monkeypatch, reply, key, message):
    with llm_server(reply) as server, pytest.raises(UserError, match=message) as error:
        pair(monkeypatch, server, key)
        ask(server)
    assert len(server.requests) == 1
    assert KEY[:9] not in str(error.value)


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
        endpoint = Endpoint(spec_for(server, concurrency=1))
        with pytest.raises(UserError):
            Interview(endpoint, cache.put).ask(cache.missing(questions))
        (tmp_path / f"{questions[0].key}.json").write_text("{")
        Interview(endpoint, cache.put).ask(cache.missing(questions))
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
    with llm_server(GOOD) as server:
        pair(monkeypatch, server)
        assert ask(server, endpoint=f"{server.url}?api-version=2024-10-21") == [["fur", "paws"]]
    assert server.requests[0].azure == ("api-version=2024-10-21", KEY)


def test_a_model_that_reasons_until_its_tokens_are_spent_gets_more():
    spent = "Could not finish the message because max_tokens or model output limit was reached."
    with llm_server(Reply(spent, 400), GOOD) as server:
        assert ask(server) == [["fur", "paws"]]
    assert [request.body["max_tokens"] for request in server.requests] == [96, 384]


def reasoner(needs, reasoning="Okay, so:\n", context=10**6):
    """vLLM without a reasoning parser. The prompt opens the reasoning, so only its end is marked."""
    thoughts = reasoning + "".join(f"- giraffe had {count} items\n" for count in range(12))

    def respond(request):
        if request.tokens > context:
            complaint = f"'max_tokens' or 'max_completion_tokens' is too large: {request.tokens}."
            return Reply(f"{complaint} This model's maximum context length is {context} tokens.", 400)
        if request.tokens < needs(request.subject):
            return Reply(thoughts, finish_reason="length")
        return Reply(f"{thoughts}</think>\n\n- fur\n- paws")

    return respond


@pytest.mark.parametrize("reasoning", ["Okay, so:\n", ""])
def test_reasoning_gives_no_concept_and_the_limit_that_worked_is_kept(reasoning):
    needs = {"a": 1200, "b": 1200, "c": 5000, "d": 100}
    with llm_server(respond=reasoner(needs.get, reasoning)) as server:
        assert ask(server, features_of("abcd"), concurrency=1) == [["fur", "paws"]] * 4
    assert [request.tokens for request in server.requests] == [96, 384, 1536, 1536, 1536, 6144, 6144]


def test_reasoning_in_a_part_of_its_own_gives_no_concept():
    parts = [{"type": "reasoning", "text": "- giraffe had five items\n"}, {"type": "text", "text": "- fur"}]
    with llm_server(Reply(parts)) as server:
        assert ask(server) == [["fur"]]


@pytest.mark.parametrize(
    ("first", "limits"),
    [(96, [96, 384, 1536, 6144, 3840, 3840]), (16_000, [16_000, 8000, 4000, 4000])],
)
def test_a_limit_beyond_the_context_is_lowered(first, limits):
    with llm_server(respond=reasoner(lambda _: 3000, context=4000)) as server:
        assert ask(server, features_of("ab"), concurrency=1, max_tokens=first) == [["fur", "paws"]] * 2
    assert [request.tokens for request in server.requests] == limits


def test_a_question_that_outgrows_the_context_leaves_the_others_their_answers():
    with llm_server(respond=reasoner({"a": 100, "b": 9000, "c": 100}.get, context=4000)) as server:
        answers, unanswered = interview(server, features_of("abc"), concurrency=1)
    assert list(answers) == features_of("ac") and server.requests[-1].tokens == 384
    assert "`reasoning_effort`" in unanswered[Question("features", "b")]


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        (Reply("The prompt triggered the content management policy.", 400), "content management policy"),
        (Reply("Input validation error", 422), "HTTP 422"),
        (Reply("Your input was flagged", 403), "HTTP 403"),
        (Reply("- blo", finish_reason="content_filter"), "content filter"),
    ],
)
def test_refused_prompts_leave_the_others_their_answers_however_many_come_in_a_row(refusal, reason):
    with llm_server(respond=lambda request: refusal if request.subject.isdigit() else GOOD) as server:
        answers, unanswered = interview(server, features_of("1234567a8b"), concurrency=1)
    assert list(answers) == features_of("ab") and list(unanswered) == features_of("12345678")
    assert all(reason in each for each in unanswered.values())


@pytest.mark.parametrize(
    ("reply", "message", "asks"),
    [
        (Reply(""), "has no list", 3),
        (Reply("", finish_reason="length"), "`reasoning_effort`", 6),
        (Reply("Your credit balance is too low.", 400), "credit balance", 1),
    ],
)
def test_a_server_that_answers_nothing_any_more_is_not_asked_everything(reply, message, asks):
    with llm_server(GOOD, respond=lambda _: reply) as server, pytest.raises(UserError, match=message):
        interview(server, features_of(map(str, range(100))), concurrency=1)
    assert len(server.requests) == 1 + (5 + 1) * asks


def test_it_works_where_a_loop_is_running_as_in_a_notebook():
    async def cell(server):
        return ask(server)

    with llm_server(GOOD, Reply(status=401)) as server:
        assert asyncio.run(cell(server)) == [["fur", "paws"]]
        with pytest.raises(UserError, match="needs a key"):
            asyncio.run(cell(server))


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "MY_OTHER_SECRET"])
def test_a_server_that_only_the_experiment_names_gets_no_key(monkeypatch, variable):
    monkeypatch.setenv(variable, KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with llm_server(GOOD, Reply(status=401)) as server:
        assert ask(server, key_variable=variable) == [["fur", "paws"]]
        with pytest.raises(UserError, match=f"{variable} was not sent.*_BASE_URL={server.url}"):
            ask(server, key_variable=variable, endpoint=f"{server.url}?api-version=1")
    assert {(request.authorization, request.azure[1]) for request in server.requests} == {(None, None)}


def test_a_key_follows_no_redirect_and_passes_no_proxy_in_the_clear(monkeypatch):
    with llm_server() as other:
        moved = Reply(status=307, headers={"Location": f"{other.url}/chat/completions"})
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        with llm_server(moved) as server, pytest.raises(UserError, match="redirects"):
            pair(monkeypatch, server)
            ask(server)
    assert (len(server.requests), other.requests) == (1, [])
