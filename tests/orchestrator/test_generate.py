import csv
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from orchestrator.commands.app import app
from tests.commands import environment, run_command

pytestmark = pytest.mark.slow

CURRICULUM = """
- name: a red object
  samples: 8
  train_split: 0.5
  val_split: 0.25
  positive_set: [{in: [{shape: ~, color: red, size: ~}]}]
  negative_set: [{in: [{shape: ~, color: not_red, size: ~}]}]
"""


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """From an empty cache, with the scenes drawn in this process. The smoke sweep draws them on Ray."""
    home = tmp_path_factory.mktemp("generate")
    (home / "red.yml").write_text(CURRICULUM)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        command = "generate red.yml --out set --cache cache --in-process"
        done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert (done.exit_code, done.stdout) == (0, "8 images are in set; stats.txt describes them.\n")
    return home


def test_generate_writes_the_public_folder_format(generated):
    labels = []
    for split, count in (("train", 4), ("val", 2), ("test", 2)):
        rows = list(csv.DictReader((generated / "set" / split / "annotations.csv").read_text().splitlines()))
        assert len(rows) == count
        labels += [row["label"] for row in rows]
        for row in rows:
            assert ("'red'" in row["symbol"]) == (row["label"] == "1")
            with Image.open(generated / "set" / split / row["filename"]) as image:
                assert image.size == (224, 224)
                pixels = np.asarray(image.convert("RGB"))
            red = (pixels[..., 0] > 150) & (pixels[..., 1:] < 90).all(2)
            assert red.any() == (row["label"] == "1")
    assert set(labels) == {"0", "1"}


def test_generate_leaves_a_used_folder_alone(generated):
    done = run_command("generate", "red.yml", "--out", "set", "--cache", "cache", cwd=generated, expect=2)
    assert "not empty" in done.stderr


KILLED_AT_THE_SIXTH_IMAGE = """
import itertools, os, pathlib, signal
from orchestrator.commands.app import app

write, images = pathlib.Path.write_bytes, itertools.count(1)

def write_or_die(path, data):
    if path.suffix == ".png" and next(images) == 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return write(path, data)

pathlib.Path.write_bytes = write_or_die
app()
"""


def files_in(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_killed_generate_leaves_no_folder_and_can_be_run_again(generated, tmp_path):
    flags = ["--out", str(tmp_path / "set"), "--cache", str(generated / "cache"), "--in-process"]
    command = ["generate", str(generated / "red.yml"), *flags]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_SIXTH_IMAGE, *command], env=environment())
    assert killed.returncode == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.png"))) == 5 and not (tmp_path / "set").exists()
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "set"] and files_in(tmp_path / "set") == files_in(
        generated / "set"
    )
