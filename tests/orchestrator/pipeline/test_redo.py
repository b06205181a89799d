"""`--redo` replaces its stage and the later ones, and never loses a result before the new one is whole."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from datagen.storage.folder import Folder
from orchestrator import UserError, load_model, load_run
from tests.commands import ROOT, numbers
from tests.without_ray import sweep_here

EXPERIMENT = """
data: {curriculum: ./tasks.yml, tasks: 2, train_size: 8, val_size: 4, test_size: 4}
backbone: scripts.small_backbone:SmallBackbone
precision: float32
seeds: 2
arms:
  cem: {method: cem, concepts: 3, embedding: 2, epochs: 1, space: {lr: [0.001, 0.01]}}
"""


def sweep(*overrides, **flags):
    return sweep_here(
        "study.yaml", out="run", cache="cache", overrides=overrides, **{"until": "final", **flags}
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("redo")
    shutil.copy(ROOT / "examples" / "curriculum.yml", home / "tasks.yml")
    (home / "study.yaml").write_text(EXPERIMENT)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        sweep()
    return home


@pytest.fixture(autouse=True)
def before(finished, tmp_path, monkeypatch):
    """The numbers of a finished run, in whose copy the test works."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))
    return numbers(load_run("run").results)


def files(pattern):
    return {path: path.stat().st_mtime_ns for path in Path().glob(pattern) if path.is_file()}


def epochs():
    """Of the results, and of each model."""
    shown = load_run("run").results["arms"]["cem"]
    models = [load_model("run", seed=seed).card["config"]["epochs"] for seed in (0, 1)]
    assert len(shown["seeds"]) == len(shown["search"]["trials"]) == 2
    return {shown["best_config"]["epochs"], *models}


@pytest.mark.parametrize(
    ("redo", "change", "needed"),
    [
        ("report", "epochs=11", "search"),
        ("final", "epochs=11", "search"),
        ("report", "data.order=1", "search"),
        ("search", "backbone.views=1", "features"),
        ("features", "data.seed=1", "data"),
        (None, "data.train_size=6", "data"),
    ],
)
def test_a_change_that_reaches_further_back_is_refused(redo, change, needed):
    everything = files("run/**/*")
    with pytest.raises(UserError, match=f"{change.partition('=')[0]}` was .* or --redo {needed} to replace"):
        sweep(change, redo=redo, until="report")
    assert files("run/**/*") == everything


def test_an_edited_curriculum_or_new_code_is_such_a_change(monkeypatch):
    everything, text = files("run/**/*"), Path("tasks.yml").read_text()
    Path("tasks.yml").write_text(text.replace("red", "blue"))
    with pytest.raises(UserError, match=r"`data\.content` was .* --redo data to replace"):
        sweep(redo="report", until="report")
    Path("tasks.yml").write_text(text)
    monkeypatch.setattr("trainables.cem.method.CEM.version", 2)
    with pytest.raises(UserError, match=r"its code is new.* --redo search to replace"):
        sweep(redo="final")
    assert files("run/**/*") == everything


@pytest.mark.parametrize(
    ("redo", "kept", "said"),
    [
        ("data", 0, "will write the data, concepts and features in the cache again"),
        ("features", 1, "will write the features in the cache again"),
        ("search", 2, "will replace the 2 trials and 2 final models of cem"),
        ("final", 3, "will replace the 2 final models of cem"),
        ("report", 4, "Trials and models stay"),
    ],
)
def test_redo_says_what_it_replaces_and_touches_no_earlier_stage(before, capsys, redo, kept, said):
    stages = ["cache/data/*/*", "cache/features/*/*", "run/arms/cem/trials/*", "run/arms/cem/seeds/*"]
    then = [files(f"{stage}/manifest.json") for stage in stages]
    run = sweep(redo=redo, until="report" if redo == "report" else "final")
    assert said in capsys.readouterr().err
    for position, (stage, old) in enumerate(zip(stages, then, strict=True)):
        new = files(f"{stage}/manifest.json")
        assert len(new) == len(old) > 0
        assert new == old if position < kept else not new.items() & old.items()
    assert numbers(run.results) == before


def test_a_redo_that_dies_at_any_write_leaves_the_old_result_or_the_new(monkeypatch, finished):
    write, seen = Folder.write, []
    for fatal in count():
        writes = count()

        def dying(folder, name, data, fatal=fatal, writes=writes):
            if name.startswith(("run.json", "search", "final", "results")) and next(writes) == fatal:
                raise KeyboardInterrupt
            write(folder, name, data)

        monkeypatch.setattr(Folder, "write", dying)
        try:
            sweep("epochs=2", redo="search")
            break
        except KeyboardInterrupt:
            seen += epochs()
    assert seen == sorted(seen) and len(seen) == fatal and set(seen) == {1, 2}
    assert epochs() == {2}


def test_a_stopped_redo_goes_on_or_is_left_alone(before):
    sweep("epochs=2", redo="search", until="search")
    trials = files("run/arms/cem/trials/*/manifest.json")
    assert (epochs(), len(trials)) == ({1}, 4)
    assert numbers(sweep().results) == before
    assert "epochs=2" not in load_run("run").results["command"]

    assert "epochs=2" in sweep("epochs=2").results["command"]
    left = files("run/arms/cem/trials/*/manifest.json")
    assert (epochs(), len(left)) == ({2}, 2) and left.items() <= trials.items()
    assert numbers(json.loads(Path("run/history/results-1.json").read_text())) == before


def test_a_redo_whose_trials_all_fail_replaces_nothing(before):
    with pytest.raises(UserError, match="No trial completed"):
        sweep("lr=1e30", redo="search")
    assert numbers(load_run("run").results) == before
    assert epochs() == {1}


def test_a_redo_of_the_data_that_fails_leaves_the_cache_whole(monkeypatch):
    cached = files("cache/**/*")
    monkeypatch.setattr("datagen.kandy.source.KandySource.read_group", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep(redo="data")
    assert files("cache/**/*") == cached


def test_a_raised_version_runs_again_and_deletes_no_model(monkeypatch, capsys):
    old = files("run/arms/cem/seeds/*/model/*")
    monkeypatch.setattr("trainables.cem.method.CEM.version", 2)
    sweep()
    assert "The code of cem has changed" in capsys.readouterr().err
    now = files("run/arms/cem/seeds/*/model/*")
    assert old.items() <= now.items() and len(now) == 2 * len(old)
