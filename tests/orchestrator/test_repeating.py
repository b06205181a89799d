"""A run folder repeats itself."""

import json
import shutil

import pytest

from datagen.common.errors import UserError
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator.experiment.arms import load_experiment
from orchestrator.pipeline.keeping_source import KeptSource
from orchestrator.upgrade.run_folders import open_run
from tests.commands import ROOT, numbers, run_command
from tests.feature_study import sweep, write_study
from tests.without_ray import plans

pytestmark = pytest.mark.slow

FILES = {
    "base.yaml": """
data: {source: folder, path: features.npz, experiences: 2}
concepts: {file: lists.json}
metrics: ["lab.scores:margin"]
seeds: 2
arms:
  "1e3: é": {method: "mine:Mine", space: {lr: {low: 1e-3, high: 0.1, log: true}}, search.trials: 2, epochs: 2}
""",
    "study.yaml": "extend: base.yaml\narms: {cbm: {method: cbm, epochs: 1, vary: {buffer.per_class: [0, 2]}}}",
    "lists.json": json.dumps(
        {str(label): [f"of {label}", "odd" if label % 2 else "even"] for label in range(6)}
    ),
    "mine.py": """
from scales import SCALE
from trainables.baselines.rehearsal import Finetune

class Mine(Finetune):
    def _loss(self, step):
        return super()._loss(step) + SCALE * self.weight.abs().sum()
""",
    "scales.py": "SCALE = 0.01\n",
    "unrelated.py": "",
    "lab/__init__.py": "from lab.tools import spread\n",
    "lab/tools.py": "def spread(values):\n    return values.max(1) - values.min(1)\n",
    "lab/scores.py": "import lab\n\ndef margin(outputs):\n    return lab.spread(outputs['logits']).mean()\n",
}


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_copied_elsewhere_and_without_its_files_it_gives_the_same_numbers(tmp_path):
    here, there = write_study(tmp_path / "here"), tmp_path / "there"
    for name, text in FILES.items():
        Folder(here).write(name, text.encode())
    flags = "--in-process", "--cache", "cache", "--until", "final"
    run_command("sweep", "study.yaml", "--out", "run", "--set", "batch_size=8", *flags, cwd=here)
    shutil.copytree(here / "run", there / "run")
    shutil.move(here / "features.npz", there / "data.npz")
    shutil.rmtree(here)
    (there / "scales.py").write_text("SCALE = 5\n")  # A namesake in the new working folder.
    again, stranger = (
        ("sweep", "run", "--out", "again", "--data", "data.npz", *flags),
        str(tmp_path / "state"),
    )

    refusal = run_command(*again, cwd=there, expect=2, XDG_STATE_HOME=stranger).stderr
    assert "lab/__init__.py, lab/scores.py, lab/tools.py, mine.py, scales.py. " in refusal
    assert "--trust-code" in refusal and not (there / "again").exists()
    assert (
        "no exact repeat"
        not in run_command(*again, "--trust-code", cwd=there, XDG_STATE_HOME=stranger).stderr
    )
    first, second = results(there / "run"), results(there / "again")
    assert numbers(first) == numbers(second) and len(first["arms"]) == 3
    assert second["arms"]["1e3: é"]["seeds"][1]["metrics"]["margin"] > 0
    assert second["arms"]["cbm buffer.per_class=2"]["varied"] == {
        "family": "cbm",
        "values": {"buffer.per_class": 2},
    }
    assert Result(Folder(there / "again/source")).files() == Result(Folder(there / "run/source")).files()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A run that grew over three commands, on validation data."""
    home = write_study(tmp_path_factory.mktemp("repeating"))
    sweep(home, "run", arms=["ridge"], seeds=3, evaluate_on="val")
    sweep(home, "run", arms=["er"], overrides={"epochs": 1}, evaluate_on="val")
    sweep(home, "run", arms=["ridge"], seeds=1, trials=1, evaluate_on="val")
    return home


def test_it_repeats_all_that_the_folder_holds_and_reads_no_test_label(home, tmp_path):
    again = sweep(home, tmp_path / "again", experiment=home / "run").results
    assert numbers(again) == numbers(results(home / "run")) and len(again["arms"]["ridge"]["seeds"]) == 3
    assert {arm["evaluated_on"] for arm in again["arms"].values()} == {"val"}


def test_other_data_is_said_to_be_no_repeat(home, tmp_path, capsys):
    other = write_study(tmp_path, seed=1) / "features.npz"
    sweep(
        home, tmp_path / "again", experiment=home / "run", data=other, arms=["er"], until="data", quiet=False
    )
    assert "it differs in `data.content`." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("flash_attn.py", "code that you have not run: flash_attn.py"),
        ("inputs/x/y.pyc", "code that you have not run"),
        ("../outside.txt", "was not written by a sweep"),
    ],
)
def test_a_strangers_file_is_refused_though_nothing_names_it(home, tmp_path, name, message):
    source = Result(Folder(shutil.copytree(home / "run", tmp_path / "run")) / "source")
    entry = source.put(name.removeprefix("../"), b"raise SystemExit")
    source.commit({**source.entries(), name: entry}, source.meta())
    with pytest.raises(UserError, match=message):
        sweep(home, tmp_path / "again", experiment=tmp_path / "run")


def test_a_folder_without_its_source_gains_it_from_its_own_command(home, tmp_path):
    run = shutil.copytree(home / "run", tmp_path / "run")
    (run / "source/study.yaml").write_text("arms: {}")
    with pytest.raises(UserError, match="yaml is damaged"):
        sweep(home, tmp_path / "again", experiment=run)
    shutil.rmtree(run / "source")
    with pytest.raises(UserError, match="does not hold the experiment of ridge, er"):
        sweep(home, tmp_path / "again", experiment=run)
    sweep(home, run, overrides={"epochs": 1}, evaluate_on="val")
    assert list(sweep(home, tmp_path / "again", experiment=run, until="data").results["arms"]) == [
        "ridge",
        "er",
    ]


def test_a_curriculum_is_kept_with_its_config_and_knowledge(tmp_path):
    shapes = shutil.copytree(ROOT / "examples/shapes", tmp_path / "shapes")
    (file := tmp_path / "drawn.yaml").write_text(
        "data: {curriculum: shapes/curriculum.yml, config: shapes/config.yml}\n"
        "arms: {cem: {method: cem, encoder: cnn, backbone: pixels}}"
    )
    first = plans(file, tmp_path / "cache")
    KeptSource(open_run(tmp_path / "run"), load_experiment(str(file)).arms).add("drawn", "", first)
    shutil.rmtree(shapes)
    assert plans(tmp_path / "run/source/drawn.yaml", tmp_path / "cache")[0].key == first[0].key
