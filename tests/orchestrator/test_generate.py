import csv

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from orchestrator.cli import app
from tests.commands import run_command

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
