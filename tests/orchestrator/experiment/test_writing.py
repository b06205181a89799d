"""`init`, the editors' schema and `vary`."""

import json
import re

import jsonschema
import pytest

from datagen.common.errors import UserError
from datagen.files.text import read_yaml
from orchestrator.experiment.arms import load_experiment
from orchestrator.experiment.editor_schema import SHIPPED, editor_schema
from orchestrator.experiment.files import built_in_experiments, read_overrides
from orchestrator.experiment.template import write_template
from tests.commands import ROOT

SCHEMA = jsonschema.Draft7Validator(json.loads(SHIPPED.read_text(encoding="utf-8")))
STUDY = "extend: kandy2\nonly: [resnet50-continual, resnet50-ridge]\n"


def content(experiment):
    return [
        (a.name, a.spec.model_dump(exclude={"fixed"}), a.defaults, a.space)
        for a in load_experiment(str(experiment)).arms
    ]


def arms(tmp_path, text, *flags, only=()):
    (tmp_path / "study.yaml").write_text(STUDY + text)
    loaded = load_experiment(str(tmp_path / "study.yaml"), overrides=read_overrides(flags), only=only)
    return {arm.name: arm for arm in loaded.arms}


def test_the_shipped_schema_is_current():
    assert SCHEMA.schema == editor_schema(), "run: python -m orchestrator.experiment.editor_schema"


@pytest.mark.parametrize(
    "path", [*built_in_experiments().values(), *(ROOT / "examples").glob("*.yaml")], ids=lambda p: p.stem
)
def test_every_experiment_fits_the_schema_and_loads(path):
    SCHEMA.validate(read_yaml(path).data)
    assert load_experiment(str(path)).arms and load_experiment(str(path), smoke=True).arms


@pytest.mark.parametrize(
    "data", [{"sedes": 3}, {"seeds": 0}, {"arms": {"a": {"buffer": {"sise": 1}}}}, {"space": {"lr": 1}}]
)
def test_the_schema_marks_mistakes(data):
    assert not SCHEMA.is_valid(data)


@pytest.mark.parametrize("parent", ["kandy2", "photos"])
def test_a_new_file_is_its_parent_with_or_without_its_comments(tmp_path, parent):
    path = write_template(str(tmp_path / "mine"), parent)
    assert content(path) == content(parent)
    switched_on, count = re.subn(
        r"(?m)^( *)# (?!vary|yaml-)([a-z_.]+: )", r"\1\2", path.read_text(encoding="utf-8")
    )
    path.write_text(switched_on, encoding="utf-8")
    assert count > 40
    assert content(path) == content(parent)
    SCHEMA.validate(read_yaml(path).data)
    with pytest.raises(UserError, match="exists"):
        write_template(str(tmp_path / "mine"), parent)


def test_vary_repeats_the_arms_that_have_the_key(tmp_path):
    found = arms(tmp_path, "vary: {buffer.size: [50, 500], data.seed: [1]}")
    assert list(found) == [
        "resnet50-continual buffer.size=50 data.seed=1",
        "resnet50-continual buffer.size=500 data.seed=1",
        "resnet50-ridge data.seed=1",
    ]
    arm = found["resnet50-continual buffer.size=500 data.seed=1"]
    assert (arm.defaults["buffer.size"], arm.spec.data.seed, arm.space.size) == (500, 1, 12)
    assert arm.varied.as_json() == {
        "family": "resnet50-continual",
        "values": {"buffer.size": 500, "data.seed": 1},
    }


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("data.order", 3),
        ("data.test_size", 50),
        ("data.tasks", 2),
        ("search.seeds", 3),
        ("backbone.name", "other"),
    ],
)
def test_any_key_can_vary(tmp_path, key, value):
    (arm,) = arms(tmp_path, f"vary: {{{key}: [{value}]}}", only=["resnet50-ridge"]).values()
    section, name = key.split(".")
    assert getattr(getattr(arm.spec, section), name) == value


def test_vary_pins_a_searched_key_and_set_ends_a_study(tmp_path):
    assert (
        arms(tmp_path, "vary: {triplet.margin: [2]}")["resnet50-continual triplet.margin=2"].space.size == 6
    )
    assert arms(tmp_path, "vary: {epochs: [2, 3]}", "epochs=5")["resnet50-continual"].defaults["epochs"] == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{epoch: [1]}", "'epochs'"),
        ("{epochs: 3}", "a list"),
        ("{epochs: [1, 1]}", "repeats"),
        ("{epochs: [0]}", "`epochs`"),
    ],
)
def test_a_bad_study_names_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=f"line 3.*{message}"):
        arms(tmp_path, f"vary: {text}")
