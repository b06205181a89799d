import csv

import pytest
from PIL import Image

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
    home = tmp_path_factory.mktemp("generate")
    (home / "red.yml").write_text(CURRICULUM)
    run_command("generate", "red.yml", "--out", "set", "--cache", "cache", cwd=home)
    return home


def test_generate_writes_the_public_folder_format(generated):
    for split, count in (("train", 4), ("val", 2), ("test", 2)):
        rows = list(csv.DictReader((generated / "set" / split / "annotations.csv").read_text().splitlines()))
        assert len(rows) == count
        for row in rows:
            assert ("'red'" in row["symbol"]) == (row["label"] == "1")
            with Image.open(generated / "set" / split / row["filename"]) as image:
                assert image.size == (224, 224)


def test_generate_leaves_a_used_folder_alone(generated):
    done = run_command("generate", "red.yml", "--out", "set", "--cache", "cache", cwd=generated, expect=2)
    assert "not empty" in done.stderr
