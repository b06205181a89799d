"""What a paper needs: own metrics, tables, domains, a tuned backbone, trackers and a debugger."""

import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

from datagen.common.errors import UserError
from orchestrator import load_model, load_run, run_sweep
from orchestrator.commands.app import app
from tests.commands import command_line, environment, numbers
from tests.photo_experiment import CLASSES, write_photo_experiment
from trainables.baselines.cbm import CBM

pytestmark = pytest.mark.slow

ECE = "examples.calibration:ece"


def sweep(home, out, **options):
    usual = {"arms": ["labo", "ncm"], "seeds": 2, "cache": home / "cache", "until": "final", "quiet": True}
    return run_sweep(home / "colours.yaml", out=out, in_process=True, **{**usual, **options})


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    write_photo_experiment(home := tmp_path_factory.mktemp("research"))
    sweep(home, home / "run")
    return home


def test_in_process_gives_the_results_of_ray(photo_sweep, tmp_path):
    run = sweep(photo_sweep.out.parent, tmp_path / "run", cache=tmp_path / "cache", arms=(), seeds=None)
    assert numbers(run.results) == numbers(photo_sweep.results)


def test_outputs_and_the_frame_hold_the_runs_numbers(home):
    run = load_run(home / "run")
    seed, outputs, frame = run.results["arms"]["labo"]["seeds"][1], run.outputs("labo", 1), run.frame()
    logits, labels, tasks = outputs["logits"], outputs["labels"], outputs["tasks"]
    assert logits.shape == (12, 6) and run.outputs("labo", 1, step=0, split="val")["logits"].shape == (12, 2)
    assert (logits.argmax(1) == labels).mean() == pytest.approx(seed["metrics"]["last_accuracy"])
    within = [
        2 * task + row[2 * task : 2 * task + 2].argmax() for row, task in zip(logits, tasks, strict=True)
    ]
    assert (within == labels).mean() == pytest.approx(seed["metrics"]["task_incremental_accuracy"])
    own = frame[(frame.arm == "labo") & (frame.seed == 1)]
    assert own[(own.metric == "accuracy") & (own.step == 2)].value.tolist() == seed["accuracy_matrix"][2]
    assert own[own.metric == "avg_accuracy"].value.tolist() == seed["curves"]["avg_accuracy"]
    assert (
        set(own["config.epochs"]) == {20}
        and not frame.duplicated(["arm", "seed", "step", "task", "metric"]).any()
    )


def test_a_metric_and_a_papers_table_are_added_to_a_finished_run(home, tmp_path):
    run = shutil.copytree(home / "run", tmp_path / "run")
    trained = {path: path.stat().st_mtime_ns for path in run.glob("arms/*/seeds/*/manifest.json")}
    table = [
        "--table",
        f"{tmp_path}/t.tex",
        "--columns",
        "accuracy,ece:min=ECE",
        "--label",
        "ncm=Means & co",
        "--percent",
    ]
    printed = (
        CliRunner().invoke(app, ["report", str(run), "--metric", ECE, *table], catch_exceptions=False).stdout
    )
    assert " ece " in printed and trained == {path: path.stat().st_mtime_ns for path in trained}
    loaded = load_run(run)
    chances = np.exp(logits := loaded.outputs("ncm")["logits"]) / np.exp(logits).sum(1, keepdims=True)
    assert (
        loaded.results["arms"]["ncm"]["summary"]["avg_accuracy"]["mean"] == 1
    )  # So no bin is overconfident.
    assert (ece := loaded.results["arms"]["ncm"]["summary"]["ece"])["mean"] == pytest.approx(
        1 - chances.max(1).mean()
    )
    (pair,) = loaded.results["comparisons"]
    assert ece["n"] == 2 and pair["metrics"]["ece"]["covers"] == ["samples", "seeds"]
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[lines.index(r"\toprule") + 1] == r"Method & Accuracy (\%) & ECE (\%) \\"
    # Twelve right answers leave room for three wrong ones.
    assert lines[lines.index(r"\bottomrule") - 1].startswith(r"Means \& co & \textbf{100.0 $\pm$ 25.0} & ")
    page = (run / "report.html").read_text()
    assert "<strong>ncm</strong>" in page and ">untrained AUC<" not in page and ">before training<" in page


def test_the_key_metrics_adds_one_too_and_a_broken_one_is_named(home, tmp_path, monkeypatch):
    run = shutil.copytree(home / "run", tmp_path / "run")
    assert sweep(home, run, overrides={"metrics": [ECE]}).results["arms"]["labo"]["own_metrics"] == ["ece"]
    (tmp_path / "broken_metric.py").write_text("def mine(outputs):\n    return outputs['logit']")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"broken_metric:mine raised KeyError: 'logit'.*logits"):
        sweep(home, run, overrides={"metrics": ["broken_metric:mine"]})


def test_domains_keep_their_classes_and_one_more_is_taught(home, tmp_path):
    for domain, look in (
        ("a plain", ImageOps.mirror),
        ("b dim", ImageOps.solarize),
        ("c coarse", ImageOps.invert),
    ):
        for file in (home / "my photos").glob("*/*.png"):
            (folder := tmp_path / "all" / domain / file.parent.name).mkdir(parents=True, exist_ok=True)
            look(Image.open(file)).save(folder / file.name)
    settings = {"data.top": "domains", "data.experiences": None}
    options = {"arms": ["iciap", "ncm"], "seeds": 1, "overrides": settings}
    three = sweep(home, tmp_path / "three", data=tmp_path / "all", **options, until="report")
    (seed,) = three.results["arms"]["ncm"]["seeds"]
    assert seed["accuracy_matrix"][0] == [1, None, None] and seed["chance"]["avg_accuracy"] == pytest.approx(
        1 / 6
    )
    assert seed["tasks"][1][0] == "b dim/apple" and seed["metrics"]["forward_transfer"] is not None
    assert (
        set(three.outputs("ncm")["labels"]) == set(range(6))
        and "domain 3" in (tmp_path / "three/report.html").read_text()
    )
    shutil.move(tmp_path / "all/c coarse", tmp_path / "new/c coarse")
    two = sweep(home, tmp_path / "two", data=tmp_path / "all", **options)
    taught, whole = load_model(two.path, "iciap").learn(tmp_path / "new"), load_model(three.path, "iciap")
    assert taught.outputs == list(CLASSES)
    np.testing.assert_allclose(
        taught.logits(home / "my photos/sea"), whole.logits(home / "my photos/sea"), atol=1e-4
    )


def test_a_tuned_backbone_is_trained_and_saved(home, tmp_path):
    settings = {"backbone.tune": 1, "backbone.tune_rate": 1, "epochs": 3}
    settings["precision"] = "float32"  # As a saved model predicts, on any CPU.
    run = sweep(home, tmp_path / "run", arms=["iciap"], seeds=1, overrides=settings)
    model, image = load_model(run.path), home / "my photos/sea/0.png"
    pretrained = load_model(home / "run", "ncm").predictor.inputs(image)["pooled"]
    assert not np.allclose(model.predictor.inputs(image)["pooled"], pretrained, atol=1e-2)
    stored, answers = run.outputs("iciap")["logits"], model.logits(home / "my photos")
    gaps = np.abs(
        (stored - stored.mean(1, keepdims=True))[:, None] - (answers - answers.mean(1, keepdims=True))
    )
    assert gaps.max(2).min(1).max() < 1e-3  # The saved model gives each test image its stored logits.
    with pytest.raises(UserError, match="trains nothing by gradient"):
        sweep(home, tmp_path / "none", arms=["ncm"], overrides={"backbone.tune": 1})


def test_mlflow_gets_each_trial_and_seed_once_and_may_be_down(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    run, options = (
        shutil.copytree(home / "run", tmp_path / "run"),
        {"arms": ["labo"], "overrides": {"track": "mlflow"}},
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        sweep(home, run, **options, until="search", quiet=False)
    assert "mlflow did not take 1 of the runs" in capsys.readouterr().err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store := f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    sweep(home, run, **options)
    (run / "tracked.json").unlink()
    results = sweep(home, run, **options, seeds=3).results
    client = mlflow.MlflowClient(store)
    runs = {
        each.info.run_name: each
        for each in client.search_runs([client.get_experiment_by_name("colours").experiment_id])
    }
    assert len(client.search_runs([runs["labo/seed-0"].info.experiment_id])) == 4
    assert sorted(runs) == ["labo/seed-0", "labo/seed-1", "labo/seed-2", "labo/trial-0"]
    last = runs["labo/seed-2"]
    assert (
        last.data.params["epochs"] == "20" and len(client.get_metric_history(last.info.run_id, "loss")) == 60
    )
    assert last.data.metrics["avg_accuracy"] == results["arms"]["labo"]["seeds"][2]["metrics"]["avg_accuracy"]
    assert last.data.metrics["accuracy"] == last.data.metrics["last_accuracy"]


def test_wandb_offline_gets_each_trial_and_seed_once(home, tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    for name, value in {
        "MODE": "offline",
        **dict.fromkeys(("DIR", "CACHE_DIR", "CONFIG_DIR"), tmp_path),
    }.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    run = shutil.copytree(home / "run", tmp_path / "run")
    for _ in range(2):
        sweep(home, run, arms=["ncm"], overrides={"track": "wandb"})
    logs = [file.read_bytes() for file in (tmp_path / "wandb").glob("offline-run-*/*.wandb")]
    assert len(logs) == 3 and sum(b"avg_forgetting" in log for log in logs) == 2
    assert all(b"normalise" in log and b"by_task/val_accuracy" in log and b"my photos" in log for log in logs)
    sent = []
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(
        "orchestrator.pipeline.tracking.trackers.Tracker.send", lambda _, record: sent.append(record)
    )
    sweep(home, run, arms=["ncm"], overrides={"track": "wandb"})
    assert len({each.id for each in sent}) == 3  # What was kept offline is still owed to the server.


def test_train_debug_stops_in_pdb_at_the_step(home):
    command = command_line("train", home / "colours.yaml", "--arm", "iciap", "--set", "lr=1e30", "--debug")
    done = subprocess.run(
        [*command, "--cache", str(home / "cache")],
        input="p sorted(named), len(samples), type(method).__name__\nquit\n",
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert "at step 1 of epoch 2 of experience 1" in done.stdout
    assert "(['classes', 'concepts', 'corrected'], 16, 'CBM')" in done.stdout and done.returncode == 2


MEANWHILE = []


class Watched(CBM):
    def end_task(self, task):
        super().end_task(task)
        if task.index == 2 and MEANWHILE:
            MEANWHILE.pop()()


def test_mlflow_shows_a_seed_while_it_runs_and_a_resumed_one_goes_on_there(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store := f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    client = mlflow.MlflowClient(store)
    experiment = client.create_experiment("colours")

    def shown():
        return sorted(
            (run.info.run_name, run.info.status, steps(run, "by_task/val_accuracy"), steps(run, "loss"))
            for run in client.search_runs([experiment])
        )

    def steps(run, key):
        return sorted(point.step for point in client.get_metric_history(run.info.run_id, key))

    trial = ("iciap/trial-0", "FINISHED", [1, 2], [1, 2])

    def look_and_stop():
        deadline = time.monotonic() + 120
        while shown() != [("iciap/seed-0", "RUNNING", [1, 2], [1, 2]), trial]:
            assert time.monotonic() < deadline, shown()
            time.sleep(0.2)
        raise KeyboardInterrupt

    MEANWHILE.append(look_and_stop)
    settings = {"track": "mlflow", "method": f"{__name__}:Watched", "epochs": 1, "search.tasks": 2}
    options = {"arms": ["iciap"], "seeds": 1, "trials": 1, "overrides": settings}
    with pytest.raises(KeyboardInterrupt):
        sweep(home, tmp_path / "run", **options)
    sweep(home, tmp_path / "run", **options)
    assert shown() == [("iciap/seed-0", "FINISHED", [1, 2, 3], [1, 2, 3]), trial]
