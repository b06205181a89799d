"""The tutorials, followed as a reader follows them: save the files, type the commands, and compare the output."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pandas as pd
import pytest
from PIL import Image

from tests.commands import ROOT, environment, numbers
from tests.feature_study import write_study
from tests.photo_experiment import write_photos

pytestmark = pytest.mark.slow


def read_page(name):
    """The page, the files that it has the reader save, and each command with the output that it shows."""
    page = (ROOT / "docs" / "tutorials" / name).read_text(encoding="utf-8")
    steps = [
        step.partition("\n")[::2]
        for block in re.findall(r"```console\n(.*?)```", page, re.S)
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]
    ]
    return page, dict(re.findall(r"as `([\w.]+)`:\n\n```\w+\n(.*?)```", page, re.S)), steps


PAGE, FILES, STEPS = read_page("first-study.md")


def shows(shown, printed):
    """Whether `printed` is `shown`, spacing apart. `…` is any part of a line or, alone, any number of lines."""

    def lines(text):
        return [" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip()]

    parts = ["(.*\n)*" if line == "…\n" else re.escape(line).replace("…", ".*") for line in lines(shown)]
    return re.fullmatch("".join(parts), "".join(lines(printed))) is not None


def programs(folder):
    """What activating `.venv` puts on the PATH, for the Python that runs the tests."""
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["orchestrator"].split(":")
    entry = shlex.join(["-c", f"from {module} import {function}; {function}()"])
    for name, arguments in {"python": "", "orchestrator": entry}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return tmp_path_factory.mktemp("first-study")


def follow(files, steps, folder, cache, bin_folder, shared_ray):
    """Each command's process."""
    path = f"{programs(bin_folder)}{os.pathsep}{os.environ['PATH']}"
    variables = environment(PATH=path, ORCHESTRATOR_CACHE=str(cache), ORCHESTRATOR_RUNS="", **shared_ray)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    processes, status = {}, 0
    for command, _ in steps:
        processes[command] = subprocess.run(
            ["sh", "-c", f"(exit {status}); {command}"],  # As in one shell, `$?` is the last command's.
            cwd=folder,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        status = processes[command].returncode
    return processes


@pytest.fixture(scope="module")
def done(smoke, study, tmp_path_factory, shared_ray):
    """The cache is warm, so only the search and the final runs are new work."""
    cache = shutil.copytree(smoke.cache, tmp_path_factory.mktemp("copy") / "cache")
    return follow(FILES, STEPS, study, cache, tmp_path_factory.mktemp("bin"), shared_ray)


def test_from_photographs_to_a_paper(tmp_path, tmp_path_factory):
    write_photos(tmp_path / "photos")
    for name in ("night", "sea"):
        shutil.rmtree(tmp_path / "photos" / name)
    (write_study(tmp_path) / "features.npz").rename(tmp_path / "vectors.npz")
    _, files, steps = read_page("photos.md")
    processes = follow(files, steps, tmp_path, tmp_path / "cache", tmp_path_factory.mktemp("bin"), {})
    for command, shown in steps:
        assert shows(shown, (done := processes[command]).stdout) and not done.returncode, done.stdout
    first, again = (
        json.loads((tmp_path / run / "results.json").read_text()) for run in ("runs/photos", "again")
    )
    assert numbers(first) == numbers(again)
    assert pd.read_csv(tmp_path / "runs/comparison/tables/results.csv")["seeds"].tolist() == [4] * 6


def test_a_method_of_ones_own_beside_ridge(tmp_path, tmp_path_factory):
    write_photos(tmp_path / "photos")
    _, files, steps = read_page("own-method.md")
    processes = follow(files, steps, tmp_path, tmp_path / "cache", tmp_path_factory.mktemp("bin"), {})
    for command, shown in steps:
        assert shows(shown, processes[command].stdout), processes[command].stdout
    arms = json.loads((tmp_path / "runs" / "mine" / "results.json").read_text())["arms"]
    assert [arm["summary"]["avg_accuracy"]["mean"] > 0.8 for arm in arms.values()] == [True, True]


def test_no_block_but_the_set_up_is_left_out():
    languages = re.findall(r"^```(\w+)", PAGE, re.M)
    assert [language for language in languages if language != "console"] == ["sh", "yaml", "python"]
    assert list(FILES) == ["first.yaml", "look.py"]


@pytest.mark.parametrize("command, shown", STEPS, ids=[command for command, _ in STEPS])
def test_a_command_prints_what_the_page_shows(done, command, shown):
    assert shows(shown, done[command].stdout), done[command].stdout
    assert done[command].returncode == (2 if "--set epochs" in command else 0)


def test_the_run_holds_what_the_page_says(done, study):
    run = study / "runs" / "first-smoke"
    cem = json.loads((run / "results.json").read_text())["arms"]["cem"]
    assert sorted(trial["config"]["lr"] for trial in cem["search"]["trials"]) == [1e-3, 1e-2]
    assert [len(seed["accuracy_matrix"]) for seed in cem["seeds"]] == [3, 3]
    assert cem["best_config"]["epochs"] == 10
    assert cem["seeds"][0]["memory"]["buffer_share"] > 0
    assert "ridge" in (run / "report.html").read_text(encoding="utf-8")
    with Image.open(study / "kandy2-preview.png") as sheet:
        assert sheet.convert("RGB").getcolors(8) is None  # More than a blank page's colours.


def test_the_shares_add_up_to_the_logit(done):
    logit, total = (float(line.split()[-1]) for line in done["python look.py"].stdout.splitlines()[-2:])
    assert total == pytest.approx(logit, abs=0.011)
