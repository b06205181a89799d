import asyncio
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.concepts import filters
from datagen.concepts.files import read_concepts
from datagen.concepts.spec import Concepts
from datagen.features import text_encoders
from datagen.storage.folder import Folder
from orchestrator.commands.concepts import concepts
from orchestrator.engine.in_process import InProcess
from orchestrator.pipeline.progress.monitor import Monitor
from orchestrator.pipeline.stages.concepts import extract
from orchestrator.plan.vocabulary import Extraction
from tests.commands import environment
from tests.llm_server import Reply, llm_server, plain_answer
from tests.tiny_text_models import tiny_bert, tiny_causal_lm

KEY = "sk-made-up-4567"
UNFILTERED = ["class_similarity=1", "concept_similarity=1"]

# The verb runs four times in one Ray, which starts before the key is set: workers cannot inherit it.
DRIVER = """
import json, os, pathlib, sys
from datagen.common.errors import UserError
from orchestrator.engine.cluster.start import ray_session
from orchestrator.commands.concepts import concepts

url, settings = sys.argv[1], sys.argv[2:]
classes = pathlib.Path("classes.txt")
with ray_session(None, name="test", logs=pathlib.Path("logs"), dashboard=False):
    import ray

    os.environ["OPENAI_API_KEY"] = pathlib.Path("../key").read_text()
    os.environ["OPENAI_BASE_URL"] = url
    remote = dict(model="parrot", endpoint=url, settings=[*settings, "concurrency=1"], cache="cache")
    try:
        concepts(classes, pathlib.Path("remote.json"), **remote)
    except UserError as error:
        print("Refused:", error)
    concepts(classes, pathlib.Path("remote.json"), **remote)
    concepts(classes, pathlib.Path("again.yaml"), **remote)
    concepts(classes, pathlib.Path("local.json"), model="tiny-lm", settings=settings, cache="cache")
    logs = pathlib.Path(ray._private.worker.global_worker.node.get_logs_dir_path())
    files = [file for file in logs.rglob("*") if file.is_file()]
    assert files and not [file for file in files if os.environ["OPENAI_API_KEY"].encode() in file.read_bytes()]
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("concepts") / "a földer"
    tiny_bert(folder / "tiny-bert")
    tiny_causal_lm(folder / "tiny-lm")
    (folder / "classes.txt").write_text("bear\nOak_tree\n")
    return folder


@pytest.fixture(scope="module")
def ran(home, shared_ray):
    """The endpoint answers twice and refuses once; after that it is overloaded once, and then works."""
    (home.parent / "key").write_text(KEY)
    script = Reply("- fur"), Reply("- bark\n- an oak tree"), Reply(status=401), Reply(status=429)
    with llm_server(*script) as server:
        command = [sys.executable, "-c", DRIVER, server.url, "filter_model=tiny-bert", *UNFILTERED]
        done = subprocess.run(
            command, cwd=home, env=environment(**shared_ray), capture_output=True, text=True, timeout=600
        )
    assert done.returncode == 0, done.stderr
    return server, done.stdout + done.stderr


def extraction(home, experiences=(["bear", "Oak_tree"],), **settings):
    settings = {"model": str(home / "tiny-lm"), "filter_model": str(home / "tiny-bert"), **settings}
    return Extraction(Concepts(**settings), list(experiences), Folder(home / "cache"))


def test_an_endpoint_resumes_and_is_asked_nothing_twice(home, ran):
    server, output = ran
    assert json.loads((home / "remote.json").read_text()) == {
        "_origin": "Concepts: model-labelled by parrot.",
        "bear": ["fur", "zz raeb qq", "100 widgets"],
        "Oak_tree": ["bark", "zz eert kao qq", "100 widgets"],
    }
    assert "Refused:" in output and "Check the key in OPENAI_API_KEY" in output
    assert len(server.requests) == 6 + 2
    assert "concepts: reused" in output and "- zz raeb qq" in (home / "again.yaml").read_text()


def test_the_key_reaches_the_server_and_nothing_else(home, ran):
    server, output = ran
    assert {request.authorization for request in server.requests} == {f"Bearer {KEY}"}
    assert KEY not in output
    assert not [file for file in home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_a_local_model_through_ray_data(home, ran):
    written = json.loads((home / "local.json").read_text())
    assert written.pop("_origin") == "Concepts: model-labelled by tiny-lm."
    assert list(written) == ["bear", "Oak_tree"] and all(written.values())
    assert written["bear"] != written["Oak_tree"]
    same = extraction(home, class_similarity=1, concept_similarity=1)
    assert (same.stored().by_class, same.unanswered(), same.downloads) == (written, 0, [])
    grown = extraction(home, [["bear"], ["Oak_tree", "bee"]])
    assert (grown.stored(), grown.unanswered()) == (None, 3)


@pytest.fixture
def redoing(home, tmp_path, monkeypatch):
    """A stored extraction of "fur" for one class, with the actors' work done in this process."""
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    with llm_server(*[Reply("- fur")] * 3, respond=lambda _: Reply("- claws")) as server:

        def make(**changes):
            settings = {"filter_model": str(home / "tiny-bert"), "class_similarity": 1, "concurrency": 1}
            spec = Concepts(endpoint=server.url, model="parrot", **settings | changes)
            return Extraction(spec, [["bear"]], Folder(tmp_path))

        def run(redo=False, **changes):
            monitor = Monitor(quiet=True)
            with monitor.stage("concepts"):
                lists = extract(make(**changes), InProcess("test"), monitor, redo)
            return lists.by_class["bear"]

        assert run() == ["fur"]
        reader = make()
        yield SimpleNamespace(server=server, run=run, stored=lambda: reader.stored().by_class["bear"])


def test_a_failed_redo_keeps_the_old_lists_and_answers_and_is_resumed(redoing):
    redoing.server.script = [Reply("- claws"), Reply(status=401)]
    with pytest.raises(UserError, match="401"):
        redoing.run(redo=True)
    assert redoing.stored() == redoing.run() == redoing.run(max_length=20) == ["fur"]
    assert redoing.run(redo=True) == redoing.stored() == redoing.run(max_length=21) == ["claws"]
    assert len(redoing.server.requests) == 3 + 2 + 2


def test_a_redo_that_the_filters_refuse_keeps_the_old_lists_and_is_not_resumed(redoing):
    redoing.server.script = [Reply("- a bear")] * 3
    with pytest.raises(UserError, match="has no concept"):
        redoing.run(redo=True)
    assert redoing.stored() == ["fur"]
    assert redoing.run(redo=True) == ["claws"]


def test_whole_lists_are_stored_at_every_moment_of_a_redo(redoing, monkeypatch):
    """What is stored after each change to the cache is what a kill at that moment would leave."""
    seen = []

    def watched(change):
        return lambda *arguments: (change(*arguments), seen.append(redoing.stored()))[0]

    monkeypatch.setattr(Folder, "write", watched(Folder.write))
    monkeypatch.setattr(Folder, "delete", watched(Folder.delete))
    redoing.run(redo=True)
    old = seen.count(["fur"])
    assert 3 <= old < len(seen) and seen[old:] == [["claws"]] * (len(seen) - old)


@pytest.fixture
def asking(home, tmp_path, monkeypatch):
    """Extractions in this process, from a server whose replies the test sets."""
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    with llm_server() as server:
        settings = {"filter_model": str(home / "tiny-bert"), "class_similarity": 1, "concept_similarity": 1}
        spec = Concepts(endpoint=server.url, model="parrot", **settings)

        def make(*classes):
            return Extraction(spec, [list(classes)], Folder(tmp_path / "cache"))

        def run(*classes):
            monitor = Monitor()
            with monitor.stage("concepts"):
                return extract(make(*classes), InProcess("test"), monitor).by_class

        def command(*classes):
            (names := tmp_path / "classes.txt").write_text("\n".join(classes))
            flags = {"settings": [f"{key}={value}" for key, value in settings.items()], "in_process": True}
            out, cache = tmp_path / "out.json", str(tmp_path / "cache")
            concepts(names, out, model="parrot", endpoint=server.url, cache=cache, **flags)
            return out

        yield SimpleNamespace(server=server, make=make, run=run, command=command)


def cached_by_release_0_2(extraction, text, truncated, lists):
    """Store one text as every answer, and `lists` as what was read from it. Returns the key that they had."""
    for question in extraction.questions:
        answer = {"text": text, "truncated": truncated}
        extraction.answers.folder.write_sealed(f"{question.key}.json", answer)
    key = content_key(
        content_key(1, [f"{extraction.spec.endpoint}/chat/completions", "parrot"], 96),
        [question.key for question in extraction.questions],
        extraction.experiences,
        [1, 30, 1.0, 1.0],
        [text_encoders.VERSION, extraction.filter.revision],
    )
    assert extraction.key == key
    extraction.result.write({filters.LISTS: json.dumps(lists).encode()}, {})
    return key


def test_only_lists_that_were_read_from_reasoning_get_a_new_key(asking):
    thought = "- giraffe had five items\n"
    earlier = {
        "cat": (f"{thought}</think>\n- fur", False, ["giraffe had five items", "fur"]),
        "cow": (f"Okay.\n{thought}- so", True, ["giraffe had five items"]),
        "elk": (f"{thought}- so", True, ["giraffe had five items"]),
        "dog": ("Easy.</think>\n- paws", False, ["paws"]),
    }
    planned = {name: asking.make(name) for name in earlier}
    old = {
        name: cached_by_release_0_2(planned[name], text, truncated, {name: texts})
        for name, (text, truncated, texts) in earlier.items()
    }
    new = {name: asking.make(name).key for name in earlier}
    assert [name for name in earlier if new[name] == old[name]] == ["dog"]
    asking.server.respond = lambda _: Reply("- horns")
    lists = [asking.run(name)[name] for name in earlier]
    assert lists == [["fur"], ["horns"], ["horns"], ["paws"]]
    assert sorted(request.subject for request in asking.server.requests) == ["cow"] * 3 + ["elk"] * 3
    assert {name: asking.make(name).key for name in earlier} == new


def test_new_answers_with_reasoning_change_no_key(asking):
    before = asking.make("cat").key
    asking.server.respond = lambda _: Reply("- giraffe had five items\n</think>\n- fur")
    assert asking.run("cat") == {"cat": ["fur"]}
    assert asking.make("cat").key == before


def test_a_refused_prompt_is_named_and_the_class_keeps_its_other_concepts(asking, capsys):
    def respond(request):
        is_filtered = request.body["messages"][-1]["content"].startswith("rifle: where")
        return Reply("It is filtered.", 400) if is_filtered else plain_answer(request)

    asking.server.respond = respond
    assert asking.run("rifle", "bee")["rifle"] == ["zz elfir qq", "100 widgets"]
    assert "the surroundings of 'rifle'" in capsys.readouterr().err


def test_a_refused_class_is_named_and_the_others_are_written_also_in_a_notebook(asking, capsys):
    async def cell():
        return asking.command("rifle", "bee")

    asking.server.respond = lambda request: (
        Reply("Filtered.", 400) if request.subject == "rifle" else Reply("- wings")
    )
    out = asyncio.run(cell())
    assert list(json.loads(out.read_text()).items())[1:] == [("rifle", []), ("bee", ["wings"])]
    assert "no list for 'rifle'" in capsys.readouterr().err
    with pytest.raises(UserError, match="'rifle' has no concept"):
        read_concepts(out, ["rifle", "bee"])
    with pytest.raises(UserError, match=r"no list for 'rifle'.*Filtered"):
        asking.run("rifle", "bee")


def test_the_key_covers_what_changes_the_result_and_no_more(home, tmp_path):
    other = tiny_bert(tmp_path)
    (other / "config.json").write_text((other / "config.json").read_text().replace("1e-12", "1e-6"))
    changes = [
        {},
        {"experiences": [["bear"], ["Oak_tree"]]},
        {"max_tokens": 50},
        {"max_length": 20},
        {"class_similarity": 0.5},
        {"concept_similarity": 0.5},
        {"filter_model": str(other)},
        {"model": str(tiny_causal_lm(tmp_path / "plain", chat=False))},
        {"endpoint": "http://localhost/a", "model": "x"},
        {"endpoint": "http://localhost/a", "model": "y"},
        {"endpoint": "http://localhost/b", "model": "y"},
        {"endpoint": "http://localhost/b", "model": "y", "reasoning_effort": "low"},
    ]
    assert len({extraction(home, **change).key for change in changes}) == len(changes)
    assert extraction(home, timeout=1, concurrency=9, retries=0, key_variable="K").key == extraction(home).key


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": Path("classes.txt")}, r"ends in \.json"),
        ({"out": Path("tiny-lm/config.json")}, "add --overwrite"),
        ({"classes": Path("absent.txt")}, "does not exist"),
        ({"endpoint": "localhost:8000"}, "not an http or https URL"),
        ({"model": "tiny-bert"}, "not a causal language model"),
        ({"model": "./absent"}, "not a folder"),
        ({"settings": ["timout=3"]}, "Did you mean 'timeout'"),
        ({"settings": ["concurrency=0"]}, "'concurrency' is invalid"),
    ],
)
def test_mistakes_are_refused_before_ray_starts(home, monkeypatch, options, message):
    monkeypatch.chdir(home)
    monkeypatch.setattr("orchestrator.engine.on_ray.ray_session", None)
    usual = {"classes": Path("classes.txt"), "out": Path("new.json"), "model": "tiny-lm", "cache": "cache"}
    with pytest.raises(UserError, match=message):
        concepts(**usual | {"settings": ["filter_model=tiny-bert"]} | options)


def test_help_imports_neither_torch_nor_ray():
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "concepts", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--endpoint" in done.stdout
    assert not {"torch", "ray"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
