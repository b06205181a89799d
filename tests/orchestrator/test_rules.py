"""`objects-rules` from a curriculum's pixels to its report and its use."""

import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score
from typer.testing import CliRunner

from datagen.files.images import decode
from orchestrator import UserError, load_model
from orchestrator.cli import app
from tests.commands import ROOT
from tests.scenes import picture
from tests.without_ray import plans, sweep_here

CURRICULUM = f"data.path={ROOT / 'examples' / 'curriculum.yml'}"
RED, GREEN = (255, 0, 0), (0, 255, 0)
SCENE = picture(
    ("circle", RED, 30, 100, 25), ("triangle", GREEN, 100, 100, 22), size=(224, 224), background=(127,) * 3
)


def sweep(home, *overrides, out="run", **flags):
    flags = {"arms": ["objects-rules"], "seeds": 1, "quiet": True, **flags}
    run = sweep_here(
        "scenes", out=home / out, cache=home / "cache", overrides=[CURRICULUM, *overrides], **flags
    )
    return run.results["arms"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("rules")


@pytest.fixture(scope="module")
def arms(home):
    return sweep(home, "arms.objects-cem.lr=0.003", "epochs=2", arms=[])


@pytest.fixture
def model(home, arms):
    """With the names that its concepts deserve, read off two objects."""
    model = load_model(home / "run", "objects-rules")
    circle, triangle = model.explain(SCENE).objects
    model.name_concept(circle.concepts["colour"], "red")
    model.name_concept(triangle.concepts["shape"], "triangle")
    return model


@pytest.fixture(scope="module")
def stored(home, arms):
    return plans("scenes", home / "cache", CURRICULUM)[0].data.stored


def test_it_learns_the_curriculums_own_rules_and_concepts(arms, model):
    assert [rule["english"] for rule in model.rules] == [
        "Some object is red.",
        "Some object is triangle.",
        "Some object is red and triangle.",
    ]
    assert model.rules[2]["prolog"] == "task_3(S) :- some(S, [red, triangle])."
    (seed,) = arms["objects-rules"]["seeds"]
    assert [set(rule) >= {"prolog", "english"} and rule["fits"] for rule in seed["rules"]] == [True] * 3
    assert (seed["metrics"]["avg_accuracy"], seed["metrics"]["avg_forgetting"]) == (1, 0)
    assert seed["metrics"]["concept_recovery"] > 0.99 > 0.4 > seed["metrics"]["concept_recovery_untrained"]
    assert len(model.concepts) == 11 + 6 + 3 + 2


@pytest.mark.parametrize("arm", ["objects-rules", "objects-cem"])
def test_fidelity_is_balanced_accuracy_on_fresh_scenes_by_the_true_rule(home, arms, stored, arm):
    fresh = stored.samples(3)
    assert len(fresh) == 60
    assert not {s.image for s in fresh} & {s.image for task in range(3) for s in stored.samples(task)}
    children = [next(iter(json.loads(sample.scene).values())) for sample in fresh]
    true = [any((o["color"], o["shape"]) == ("red", "triangle") for o in own) for own in children]
    said = load_model(home / "run", arm).predict([decode(sample.image) for sample in fresh])[:, 2] > 0.5
    (seed,) = arms[arm]["seeds"]
    expected = pytest.approx(balanced_accuracy_score(true, said))
    assert (seed["rule_fidelities"], seed["metrics"]["rule_fidelity"]) == ([None, None, expected], expected)


def test_swi_prolog_reproduces_every_prediction_from_the_saved_program(home, stored):
    model = load_model(home / "run", "objects-rules")
    images = [decode(sample.image) for sample in stored.samples(3)]
    scenes = ", ".join(model.explain(image).facts for image in images)
    answer = "(call(T, S) -> write(1) ; write(0))"
    goal = f"forall((member(S, [{scenes}]), member(T, [task_1, task_2, task_3])), {answer})"
    command = ["swipl", "-q", "-g", goal, "-t", "halt", f"{model.path}/artefacts/rules.pl"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    expected = (model.predict(images) > 0.5).astype(int).ravel()
    assert (done.stdout, done.stderr) == ("".join(map(str, expected)), "") and 0.2 < expected.mean() < 0.8


def test_the_report_shows_rules_beside_the_true_one_and_crops(home, arms):
    page = (home / "run" / "report.html").read_text()
    assert re.search(r"Some object is colour_\d \[red\] and shape_\d \[triangle\]\.", page)
    assert "extract_color(Object, red), extract_shape(Object, triangle)." in page
    assert len(re.findall(r'alt="\w+_\d, object 1"', page)) == 11
    assert "rule fidelity" in page and "a strong prior" in page


def test_flipped_labels_are_tolerated_and_random_ones_fit_no_rule(home, arms):
    (noisy,) = sweep(home, "data.flipped=0.1", out="noisy", until="final")["objects-rules"]["seeds"]
    assert [(rule["errors"], rule["samples"]) for rule in noisy["rules"]] == [(7, 72)] * 3
    assert noisy["metrics"]["avg_accuracy"] == 1
    (lost,) = sweep(home, "data.flipped=0.5", out="lost", until="final")["objects-rules"]["seeds"]
    assert [
        rule["english"].startswith("No short rule fits.") and not rule["fits"] for rule in lost["rules"]
    ] == [True] * 3


def test_a_correction_or_intervention_changes_the_answer(model):
    assert (model.explain(SCENE).logit < 0, model.explain(SCENE, output=0).satisfying) == (True, [0])
    corrected = model.explain(SCENE, corrections={1: "red"})
    assert (corrected.logit > 0, corrected.satisfying, corrected.objects[1].concepts["colour"]) == (
        True,
        [1],
        "red",
    )
    assert model.explain(SCENE, output=0, interventions={"red": 0}).logit < 0
    drawn = np.asarray(corrected.draw(SCENE))
    white = np.nonzero((drawn == 255).all(2).sum(0) > 40)[0]  # The bold frame's sides, three times enlarged.
    assert (white.min(), white.max()) == pytest.approx((300 - 8, 366 + 8), abs=2)


def test_a_written_rule_predicts_without_training_and_is_saved(model, tmp_path):
    model.add_rule(
        "red left of a triangle",
        "valid(S) :- some_pair(S, [first(red), beside, second(triangle)]), task_1(S).",
    )
    mirrored = SCENE.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    model.save(tmp_path / "mine")
    for each in (model, load_model(tmp_path / "mine")):
        assert (each.predict([SCENE, mirrored])[:, 3] > 0.5).tolist() == [True, False]
        assert (each.outputs[3], "red" in each.concepts) == ("red left of a triangle", True)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: m.add_rule("t", "valid(S) :- some(S, [rde])."), "Did you mean 'red'"),
        (lambda m: m.add_rule("t", "valid(S) :- sum(S, [red])."), "sum/2, which is not defined"),
        (lambda m: m.add_rule("t", 'valid(_) :- shell("true").'), "may not use shell/1"),
        (lambda m: m.name_concept("size_0", "red"), "in use"),
        (lambda m: m.name_concept("colour_99", "pink"), "no concept 'colour_99'"),
        (lambda m: m.explain(SCENE, corrections={2: "red"}), "no object 2"),
        (lambda m: m.explain(SCENE, interventions={"vertical": 1}), "Set a discovered concept"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(model, use, message):
    before = dict(model.artefacts), list(model.outputs)
    with pytest.raises(UserError, match=message):
        use(model)
    assert (model.artefacts, model.outputs) == before


def test_the_command_names_corrects_asks_and_draws(home, arms, tmp_path):
    SCENE.save(tmp_path / "scene.png")
    red = load_model(home / "run").explain(SCENE).objects[0].concepts["colour"]
    flags = ["--name", f"{red}=red", "--correct", "1=red", "--rule", "all red=valid(S) :- every(S, [red])."]
    flags += ["--picture", tmp_path / "why.png"]
    done = CliRunner().invoke(app, list(map(str, ["explain", home / "run", tmp_path / "scene.png", *flags])))
    assert "all red: yes" in done.output and "object 1: red (like red), shape_" in done.output
    assert Image.open(tmp_path / "why.png").size == (672, 672)
