"""No number that misleads, and no damage that goes unnoticed."""

import json
import re
import shutil

import pytest
import torch

from datagen.common.errors import UserError
from datagen.files.text import parse_value
from datagen.kandy.folder import write_annotations, write_task
from datagen.kandy.folder_source import KandyFolder
from datagen.kandy.source import KandySource
from datagen.storage.result import Result
from orchestrator import load_model, load_run
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.files import built_in_experiments, read_overrides
from orchestrator.report.build import report_runs
from orchestrator.report.tables.summary import results_table
from orchestrator.run_folder.results_json import Results
from tests.commands import numbers
from tests.photo_experiment import write_photo_experiment
from tests.streams import build_job, build_stream
from tests.without_ray import sweep_here
from trainables import Method, Prediction
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job

pytestmark = pytest.mark.slow


def sweep(home, **options):
    defaults = {"arms": ["labo", "ncm"], "out": home / "run", "cache": home / "cache", "quiet": True}
    return sweep_here(home / "colours.yaml", **{**defaults, **options})


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    write_photo_experiment(home := tmp_path_factory.mktemp("honest"))
    return home, numbers(sweep(home).results)


def flip(path):
    data = bytearray(path.read_bytes())
    digits = [match.start() for match in re.finditer(rb"[2-7]", data)] if path.suffix == ".json" else []
    data[digits[len(digits) // 2] if digits else len(data) * 3 // 4] ^= 1
    path.write_bytes(data)


def test_a_flipped_byte_in_any_kind_of_file_changes_no_number(finished, tmp_path):
    home, before = finished
    kinds = {}
    for path in sorted(path for name in ("cache", "run") for path in (home / name).rglob("*")):
        if path.is_file() and path.stat().st_size and not re.search("/ncm/|tables/|figures/", str(path)):
            kinds[re.sub(r"[0-9a-f]{16}|[0-9]+", "", str(path.relative_to(home)))] = path
    assert len(kinds) > 25
    shutil.copytree(home / "run", tmp_path / "kept")
    for path in kinds.values():
        whole = path.read_bytes()
        flip(path)
        try:
            # A run that is new reads the cache's files, where a finished one would only look at them.
            out = tmp_path / "new" if "cache" in path.parts else home / "run"
            assert numbers(sweep(home, until="final", out=out).results) == before, path
        except UserError as error:
            assert str(path) in str(error)
            path.write_bytes(whole)
        shutil.rmtree(tmp_path / "new", ignore_errors=True)


def test_a_damaged_model_is_called_damaged(finished, tmp_path):
    run = shutil.copytree(finished[0] / "run", tmp_path / "run")
    (weights,) = run.glob("arms/ncm/seeds/*/model/model.safetensors")
    copy = shutil.copytree(weights.parent, tmp_path / "model")
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load_model(run, "ncm")
    assert any(
        "model.safetensors is damaged" in note for note in load_run(run).results["arms"]["ncm"]["notes"]
    )
    flip(copy / "model.safetensors")
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load_model(copy)


def test_the_card_the_chance_and_the_comparison_of_other_data(finished, tmp_path, capsys):
    home = shutil.copytree(finished[0], tmp_path / "home")
    for file in sorted((home / "my photos/sea").iterdir())[5:]:
        file.unlink()
    lists = json.loads((home / "concepts.json").read_text())
    (home / "concepts.json").write_text(json.dumps({**lists, "sea": lists["frog"], "moon": ["pale"]}))
    sweep(home, out=home / "other", dry_run=True)
    printed = capsys.readouterr().out
    for line in (
        "classes   6: apple, banana",
        "test      11 images, 1 to 2 each",
        "concepts  9, 2 to 3 each",
    ):
        assert line in printed
    for words in ("'sea' has 5 images", "identical concept lists", "such as 'moon'"):
        assert words in printed
    results = sweep(home, out=home / "other", overrides={"data.order": "pycil"}).results
    assert all(
        any(words in note for note in results["arms"]["labo"]["data_notes"])
        for words in ("imbalanced", "identical")
    )
    table = results_table(Results.model_validate(results))
    assert {"chance", "balanced accuracy"} < set(table.header)
    assert "identical concept lists" in (home / "other/report.html").read_text()
    study, _ = report_runs([home / "run", home / "other"], tmp_path / "both")
    pair = next(
        each
        for each in study.results.as_json()["comparisons"]
        if (each["arm"], each["versus"]) == ("other/ncm", "run/ncm")
    )
    assert (
        pair["differ_in"] == ["data", "order"] and pair["metrics"]["avg_accuracy"]["sample_interval"][0] < 0
    )
    assert any("different data and a different order" in note for note in results_table(study.results).notes)


def kandy_folder(out, tasks=2):
    source = KandySource("kandy1", tasks=tasks, train_size=8, val_size=4, test_size=4)
    groups = [list(source.read_group(task).samples) for task in range(tasks)]
    groups[0] = [sample for sample in groups[0] if sample.split != "test" or sample.label]
    for task, samples in enumerate(groups):
        write_task(out, task, samples)
    write_annotations(out, groups, ["a", "b"], [])
    shutil.copy(out / "train/1/0000.png", out / "test/1/0000.png")
    return out


def test_a_task_with_one_label_counts_in_no_mean(tmp_path):
    where = {"data": kandy_folder(tmp_path / "data"), "out": tmp_path / "run", "cache": tmp_path / "cache"}
    results = sweep_here("kandy1", arms=["objects-cem"], smoke=True, quiet=True, **where).results
    seed = results["arms"]["objects-cem"]["seeds"][0]
    assert (
        seed["accuracy_matrix"][-1][0] is None
        and seed["metrics"]["avg_accuracy"] == seed["accuracy_matrix"][-1][1]
    )
    notes = " ".join(results_table(Results.model_validate(results)).notes)
    for words in (
        "only one label in test: 'task 0'",
        "'train/1/0000.png' and 'test/1/0000.png'",
        "beat chance",
    ):
        assert words in notes


def test_an_archive_of_two_data_sets_says_how_to_choose(tmp_path):
    kandy_folder(tmp_path / "both/sets"), kandy_folder(tmp_path / "both/shuffled")
    archive = shutil.make_archive(str(tmp_path / "data"), "zip", tmp_path / "both")
    with pytest.raises(UserError, match=f"--data {archive}/sets or --data {archive}/shuffled$"):
        KandyFolder(archive, tmp_path / "cache").describe()
    before = KandyFolder(f"{archive}/sets", tmp_path / "cache").describe().fingerprint
    flip(next((tmp_path / "cache").glob("*/content/sets/train/0/0000.png")))
    assert KandyFolder(f"{archive}/sets", tmp_path / "cache").describe().fingerprint == before


def test_a_papers_figure_stands_only_beside_its_protocol():
    def first(*settings):
        return load_experiment("kandy2", overrides=read_overrides(settings)).arms[0].spec

    assert first().paper.avg_accuracy == first("data.seed=3").paper.avg_accuracy == 0.74
    for setting in ("data.path=mine", "data.train_size=20", "setting=joint"):
        assert first(setting).paper.avg_accuracy is None and "left out" in first(setting).note
    assert first("data.path=mine", "paper.avg_accuracy=0.7", "paper.source=Mine").paper.avg_accuracy == 0.7
    for name in (name for name in built_in_experiments() if not name.endswith("-small")):
        assert not [arm.name for arm in load_experiment(name).arms if "left out" in arm.spec.note], name


class Loud(Method):
    def grow(self, vocabulary):
        self.outputs = len(vocabulary.outputs)

    def predict(self, inputs, interventions=None):
        return Prediction(torch.full((len(inputs["pooled"]), self.outputs), 1e15))


def test_huge_logits_have_diverged(tmp_path):
    job = build_job(build_stream(tmp_path), tmp_path / "job", f"{__name__}:Loud", {})
    run_job(job, Resources())
    assert Result(job.folder).meta()["cause"].startswith("Diverged: the model's logits reached 1e+15")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["embedding=1000000000"], r"limit of 8 GB.*`embedding` \(1,000,000,000\)"),
        (["space.concepts=[3, 1000000000]"], "limit of 8 GB.*`concepts`"),
        (["space.lr=[0,003, 0,01]"], "`0,003` looks like a number with a decimal comma"),
        (["lr=0,003"], "with a decimal comma"),
        (["lr="], "`lr` is empty"),
        (["method="], "`method` is empty"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        sweep_here(
            "kandy1",
            arms=["objects-cem"],
            overrides=settings,
            out=tmp_path / "run",
            cache=tmp_path / "c",
            until="search",
        )
    assert not (tmp_path / "c/data").exists()


@pytest.mark.parametrize("text", ["[0,5, 0,9]", "[1,000]", "{lr: 0,003}", "[0,1, 1]"])
def test_decimal_commas(text):
    with pytest.raises(UserError, match="decimal comma"):
        parse_value(text)
    assert parse_value("[1,2,3]") == parse_value("[1, 2, 3]") and parse_value("[0.1,0.2, 3]") == [0.1, 0.2, 3]


def test_the_forecast_counts_concepts_and_too_many_are_refused(finished, tmp_path, capsys):
    classes = json.loads((finished[0] / "concepts.json").read_text())

    def dry_run(count):
        (tmp_path / "c.json").write_text(
            json.dumps({name: [f"{name}{i}" for i in range(count)] for name in classes})
        )
        sweep(finished[0], out=tmp_path / "run", concepts=tmp_path / "c.json", arms=["iciap"], dry_run=True)

    dry_run(5000)
    assert re.search(rf"about [0-9.]+ MB in {tmp_path}", capsys.readouterr().out)
    with pytest.raises(UserError, match="102,000 concepts, and the limit is 50,000"):
        dry_run(17_000)


def test_a_key_that_is_set_twice_drops_no_value_in_silence(capsys):
    load_experiment("kandy1", overrides=read_overrides(["lr=1", "lr=2"]))
    assert "--set lr=1 is overruled by --set lr=2." in capsys.readouterr().err
