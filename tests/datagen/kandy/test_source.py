"""A curriculum as a data source: options, config files, repeatability, errors and the folder format."""

import ast
import csv
import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

import datagen
from datagen.common.errors import UserError
from datagen.kandy import sampling
from datagen.kandy.folder import write_annotations, write_task
from datagen.kandy.source import KandySource

DIGEST = """
import hashlib, io, sys
from PIL import Image
from datagen.kandy.source import KandySource
source = KandySource("kandy2", seed=3, train_size=8, val_size=4, test_size=4)
groups = {int(index): source.read_group(int(index)) for index in sys.argv[1:]}
digest = hashlib.sha256()
for sample in (sample for index in sorted(groups) for sample in groups[index].samples):
    digest.update(f"{sample.split}{sample.label}{sample.scene}".encode())
    digest.update(Image.open(io.BytesIO(sample.image)).tobytes())
print(source.describe().fingerprint, digest.hexdigest()[:16])
print(hashlib.sha256(repr(groups[0]).encode()).hexdigest())
"""


def test_the_samples_of_the_release_whatever_the_process_and_order():
    """If the digest changes, raise `GENERATOR_VERSION`."""
    output = subprocess.check_output(
        [sys.executable, "-c", DIGEST, "24", "19", "7", "0"],
        cwd=Path(datagen.__file__).parents[1],
        env=os.environ | {"PYTHONHASHSEED": "2"},
        text=True,
    )
    source = KandySource("kandy2", seed=3, train_size=8, val_size=4, test_size=4)
    first = hashlib.sha256(repr(source.read_group(0)).encode()).hexdigest()
    assert output.split() == [source.describe().fingerprint, "2c49eeb21042805c", first]


def test_a_pickled_source_needs_no_files(source_of):
    source = source_of()
    group = source.read_group(0)
    source.path.unlink()
    assert pickle.loads(pickle.dumps(source)).read_group(0) == group


def test_seeds_differ_and_fewer_tasks_are_a_prefix(source_of):
    first = source_of({}, {}).read_group(0)
    assert source_of({}, {}, tasks=1).describe().groups == ["reds"]
    assert source_of({}, {}, tasks=1).read_group(0) == first
    assert source_of({}, {}).read_group(1).samples != first.samples
    assert source_of({}, seed=1).read_group(0).samples != first.samples


def test_sizes_override_the_file(source_of):
    source = source_of(train_size=7, val_size=0, test_size=1)
    counts = Counter((sample.split, sample.label) for sample in source.read_group(0).samples)
    assert counts == {("train", 1): 4, ("train", 0): 3, ("test", 0): 1}
    assert source.describe().images == 8


def test_supervision_decays_along_a_split(source_of):
    source = source_of({"gamma": 1, "beta": 0.01}, config="canvas_size: [32, 32]", train_size=1000)
    flags = [sample.supervised for sample in source.read_group(0).samples if sample.split == "train"]
    # The mean of 0.01^t is 0.391 over the first half and 0.039 over the second.
    assert flags[0]
    assert sum(flags[:500]) == pytest.approx(195, abs=35)
    assert sum(flags[500:]) == pytest.approx(20, abs=14)


def test_without_a_rule_the_sets_decide_and_stay_apart(source_of):
    samples = source_of({"positive_rule": None, "samples": 60}).read_group(0).samples
    assert Counter(("red" in sample.scene, sample.label) for sample in samples) == {
        (True, 1): 30,
        (False, 0): 30,
    }


def test_config(source_of, tmp_path):
    config = """
        canvas_size: [64, 48]
        bg_color: "#000000"
        colors: [{Red: "#800000"}, {bleu_pâle: "#8080ff"}]
        sizes: [{tiny: 4}]
        background_knowledge: bg.pl
    """
    source = source_of(config=config)
    description = source.describe()
    assert description.concepts == ["circle", "triangle", "square", "red", "bleu_pâle", "tiny"]
    assert "bg.pl is absent" in description.notes[0]
    for sample in source.read_group(0).samples:
        image = Image.open(io.BytesIO(sample.image))
        assert image.size == (64, 48)
        ink = (128, 0, 0) if sample.label else (128, 128, 255)
        assert {color for _, color in image.getcolors()} == {(0, 0, 0), ink}
    (tmp_path / "bg.pl").write_text("warm(C) :- arg(1, C, [X]), sub_atom(X, _, _, _, red).")
    source = source_of({"positive_rule": "valid(C) :- warm(C)."}, config=config)
    source.check()
    assert source.describe().notes == []


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("seed: 1\npading: 2", "line 2: unknown key 'pading'. Did you mean 'padding'"),
        ("canvas_size: [100000, 10]", "from 8 to 4,096"),
        ("canvas_size: [16, 16]", "do not fit"),
        ("bg_color: #ffffff", "colour in quotes"),
        ("colors: [{red: red}, {Red: blue}]", "duplicate name"),
        ("colors: [{it's: red}]", "not a name"),
        ("background_knowledge: mistyped.pl", r"mistyped\.pl is no file"),
        ("sizes: []", "1 to 64 names"),
        ("sizes:\n- small: 3\n- large: big", "line 3: 'large' must be a whole number from 1 to 4,096"),
        ("canvas_size: 64", r"line 1: 'canvas_size' must be \[width, height\]"),
        ("- seed: 1", "the file must be a map with the keys seed, canvas_size"),
    ],
)
def test_bad_config(source_of, config, message):
    with pytest.raises(UserError, match=message):
        source_of(config=config).describe()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample": 3}, "unknown key 'sample'. Did you mean 'samples'"),
        ({"samples": -1}, "'samples' must be a whole number"),
        ({"train_split": 0.9}, "add up to over 1"),
        ({"gamma": 2}, "'gamma' must be a number from 0 to 1"),
        ({"noisy_size": "maybe"}, "'noisy_size' must be true or false, not 'maybe'"),
        ({"samples": True}, "'samples' must be a whole number from 1 to 1,000,000, not True"),
        ({"beta": float("nan")}, "'beta' must be a number from 0 to 1"),
        ({"positive_rule": ["valid(_)."]}, "'positive_rule' must be text"),
        ({"positive_set": []}, "at least one template"),
        ({"positive_rule": "valid(_) :- halt."}, "may not use halt/0"),
        ({"positive_rule": "valid(_) :- fail."}, "from positive_set satisfies the rule"),
        ({"positive_rule": "valid(_)."}, "from negative_set fails the rule"),
        ({"positive_set": [{"in": [{"shape": "circle", "color": "red"}]}]}, "gives 2 distinct scene"),
    ],
)
def test_errors_name_the_task_and_line(source_of, change, message, monkeypatch):
    monkeypatch.setattr(sampling, "PATIENCE_STEPS", 10_000)
    with pytest.raises(UserError, match=rf"^Task 2 'second': .*tâches.yml, line \d+: .*{message}"):
        source_of({}, {"name": "second", **change}).check()


@pytest.mark.parametrize(
    ("written", "meant"),
    [("1.0", True), ("0.0", False), ("1,0", True), (1.0, True), (0, False), ("On", True), ("no", False)],
)
def test_a_flag_has_many_spellings(source_of, written, meant):
    assert source_of({"noisy_size": written}).describe() == source_of({"noisy_size": meant}).describe()


def test_bad_arguments():
    with pytest.raises(UserError, match=r"Did you mean 'kandy[12]'"):
        KandySource("kandy")
    with pytest.raises(UserError, match="does not exist"):
        KandySource("absent.yml").describe()
    with pytest.raises(UserError, match="val_size is -1"):
        KandySource("kandy1", val_size=-1)


def test_folder_format(source_of, tmp_path):
    source, out = source_of({}, {"name": "more"}), tmp_path / "out"
    tasks = [source.read_group(index).samples for index in range(2)]
    for index, samples in enumerate(tasks):
        write_task(out, index, samples)
    write_annotations(out, tasks, ["reds", "more"], ["A note."])
    lines = (out / "val" / "annotations.csv").read_text().splitlines()
    assert lines[0] == '"filename","task_id","label","supervised","symbol"'
    rows = list(csv.reader(lines[1:]))
    assert [row[0] for row in rows] == [f"{task}/000{n}.png" for task in range(2) for n in range(3)]
    expected = [sample for samples in tasks for sample in samples if sample.split == "val"]
    for (filename, task, label, supervised, symbol), sample in zip(rows, expected, strict=True):
        assert (task, label, supervised) == (filename[0], str(sample.label), "1")
        assert ast.literal_eval(symbol) == json.loads(sample.scene)
        assert (out / "val" / filename).read_bytes() == sample.image
    stats = (out / "stats.txt").read_text()
    assert "Task 1: more\n  train: 6 samples, 3 positive, 6 supervised\n" in stats
    assert stats.endswith("A note.\n")


@pytest.mark.parametrize("config", [None, "config.yml"])
@pytest.mark.parametrize(("name", "tasks"), [("medium.yml", 3), ("hard.yml", 18)])
def test_public_curricula_run_unchanged(name, tasks, config):
    folder = Path(os.environ.get("ORCHESTRATOR_TEST_DATA", ""), "kandy-curricula")
    if not folder.is_dir():
        pytest.skip("ORCHESTRATOR_TEST_DATA has no kandy-curricula")
    sizes = {"train_size": 2, "val_size": 2, "test_size": 2}
    source = KandySource(str(folder / name), config=config and str(folder / config), **sizes)
    assert len(source.describe().groups) == tasks
    for index in range(tasks):
        assert sorted(sample.label for sample in source.read_group(index).samples) == [0, 0, 0, 1, 1, 1]
