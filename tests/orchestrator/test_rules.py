"""`objects-rules` from a curriculum's pixels to its report and its use."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from sklearn.metrics import balanced_accuracy_score
from typer.testing import CliRunner

from datagen.files.images import decode
from orchestrator import UserError, load_model
from orchestrator.commands.app import app
from tests.commands import ROOT
from tests.scenes import picture
from tests.without_ray import plans, sweep_here

pytestmark = pytest.mark.slow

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
        "There is a red object.",
        "There is a triangle.",
        "There is a red triangle.",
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
    assert "There is a red triangle." in page
    assert "extract_color(Object, red), extract_shape(Object, triangle)." in page
    assert len(re.findall(r'alt="\w+, object 1"', page)) == 11
    assert "rule fidelity" in page and "a strong prior" in page


def test_flipped_labels_are_tolerated_and_random_ones_fit_no_rule(home, arms):
    (noisy,) = sweep(home, "data.flipped=0.1", out="noisy", until="final")["objects-rules"]["seeds"]
    assert [(rule["errors"], rule["samples"]) for rule in noisy["rules"]] == [(7, 72)] * 3
    assert noisy["metrics"]["avg_accuracy"] == 1
    (lost,) = sweep(home, "data.flipped=0.5", out="lost")["objects-rules"]["seeds"]
    page = (home / "lost" / "report.html").read_text()
    assert (
        "objects-rules: no rule found for 3 of its 3 tasks." in page
        and "none does better than chance" in page
        and "task_1(" not in page
    )
    shown = [(rule["verdict"], rule["fits"], rule["prolog"], rule["rivals"]) for rule in lost["rules"]]
    assert shown == [("no rule found", False, "", [])] * 3
    why = load_model(home / "lost").explain(SCENE)
    assert (why.english, why.prolog, why.satisfying) == (lost["rules"][2]["english"], "", [])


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
        (lambda m: m.add_rule("t", "valid(S) :- some(S, red)."), r"as \[red\]"),
        (lambda m: m.add_rule("t", 'valid(S) :- some(S, ["red"]).'), "without double quotes"),
        (lambda m: m.add_rule("t", "valid(S) :- some(S, [colour])."), "colour is no concept"),
        (lambda m: m.add_rule("t", "valid(S) :- some(S, [Red])."), "Red is a variable"),
        (lambda m: m.add_rule("t", "valid(S) :- alike(S, red)."), "red is no view"),
        (lambda m: m.add_rule("t", "valid(S) :- some_pair(S, [not(first(rde))])."), "Did you mean 'red'"),
        (lambda m: m.add_rule("t", "valid(S) :- some(S, [red]"), "syntax error in line 1"),
        (lambda m: m.add_rule("t", "right(_)."), "does not define valid/1"),
        (lambda m: m.replace_rule(1, "valid(S) :- task_3(S)."), "only the tasks before its own"),
        (lambda m: m.name_concept("size_0", "red"), "in use"),
        (lambda m: m.name_concept("size_0", "colour_9"), "in use"),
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
    assert "all red: yes" in done.output and "object 1: red, triangle, large" in done.output
    assert Image.open(tmp_path / "why.png").size == (672, 672)


def scene(*objects, zoom=1):
    scaled = [(shape, colour, *(zoom * each for each in place)) for shape, colour, *place in objects]
    return picture(*scaled, size=(224 * zoom, 224 * zoom), background=(127,) * 3)


def test_colours_name_themselves_and_still_answer_to_their_numbers(home, arms):
    model = load_model(home / "run", "objects-rules")
    assert {"red", "green", "blue", "yellow", "cyan", "magenta"} <= set(model.concepts)
    assert [each.concepts["colour"] for each in model.objects(SCENE)] == ["red", "green"]
    without = [model.predict([SCENE], {f"colour_{number}": 0})[0, 0] < 0.5 for number in range(6)]
    assert sum(without) == 1
    model.name_concept("green", "red")  # A user's name wins.
    assert [re.sub(r"\d", "", each.concepts["colour"]) for each in model.objects(SCENE)] == ["colour_", "red"]


def test_a_scene_has_the_same_concepts_at_twice_the_resolution(model):
    objects = ("square", RED, 30, 100, 10), ("square", GREEN, 100, 100, 25)
    once, twice = ([each.concepts for each in model.objects(scene(*objects, zoom=zoom))] for zoom in (1, 2))
    assert once == twice and once[0]["size"] != once[1]["size"] and "unknown" not in str(once)


def test_a_model_of_square_scenes_takes_the_halves_of_a_wide_one(model):
    model.add_rule("low", "valid(S) :- object(S, A), half(A, lower).")
    wide = [
        picture(("circle", RED, 50, top, 25), size=(400, 150), background=(127,) * 3) for top in (20, 110)
    ]
    assert (model.predict(wide)[:, 3] > 0.5).tolist() == [False, True]


def test_an_object_like_no_concept_is_unknown_in_explain_and_predict(home, model, tmp_path):
    pentagon = scene()
    ImageDraw.Draw(pentagon).regular_polygon((100, 100, 14), 5, fill=RED)
    strange = {
        "brown": scene(("circle", (139, 69, 19), 90, 90, 25)),
        "white": scene(("circle", (255,) * 3, 90, 90, 25)),
    }
    images = {**strange, "pentagon": pentagon, "usual": SCENE}
    unknown = {
        name: [
            view for each in model.objects(image) for view, own in each.concepts.items() if own == "unknown"
        ]
        for name, image in images.items()
    }
    assert unknown == {"brown": ["colour"], "white": ["colour"], "pentagon": ["shape"], "usual": []}
    (tmp_path / "images").mkdir()
    for name, image in images.items():
        image.save(tmp_path / "images" / f"{name}.png")
    done = invoke("predict", home / "run", tmp_path / "images", "--out", tmp_path / "answers.csv")
    assert "like no concept" in done.output
    assert pd.read_csv(tmp_path / "answers.csv")["unknown objects"].tolist() == [1, 1, 0, 1]
    assert (
        "object 0: unknown colour"
        in invoke("explain", home / "run", tmp_path / "images" / "brown.png").output
    )


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_a_users_helpers_and_comments_are_their_own(home, model, tmp_path):
    rule = """% Not purple, (nor mauve).
        has(_, _) :- fail.
        last(_, nothing).
        is_red(Object) :- is_a(Object, [red]).
        valid(S) :- some(S, [red]), \\+ has(S, anything), include(is_red, S, [_]), last(S, nothing)."""
    model.add_rule("mine", rule)
    assert (model.predict([SCENE, scene(("circle", GREEN, 30, 100, 25))])[:, 3] > 0.5).tolist() == [
        True,
        False,
    ]
    (tmp_path / "RULE.PL").write_bytes(b"\xef\xbb\xbf" + rule.replace("\n", "\r\n").encode())
    SCENE.save(tmp_path / "scene.png")
    assert (
        "mine: yes"
        in invoke(
            "explain", home / "run", tmp_path / "scene.png", "--rule", f"mine={tmp_path}/RULE.PL"
        ).output
    )


def test_a_rule_on_two_pairs_is_answered_for_forty_objects(model):
    model.add_rule("none", "valid(S) :- two_pairs(S, [same(colour)], [not(same(colour))]).")
    model.add_rule("four", "valid(S) :- pair(S, [], A, B), pair(S, [], C, D), A == C, B == D, has(A, green).")
    crowd = scene(*(("square", RED, 10 + 25 * (at % 8), 10 + 25 * (at // 8), 10) for at in range(40)))
    assert (model.predict([crowd])[0, 3:] > 0.5).tolist() == [False, False]


def test_a_replaced_rule_changes_its_own_task_alone(model, stored, tmp_path):
    images = [decode(sample.image) for sample in stored.samples(3)]
    model.add_rule("green", "valid(S) :- some(S, [green]).")
    before = model.predict(images)
    model.replace_rule(0, "wanted(green). valid(S) :- wanted(Colour), some(S, [Colour]).")
    model.save(tmp_path / "mine")
    after = load_model(tmp_path / "mine").predict(images)
    assert (after[:, 0] == before[:, 3]).all() and (after[:, 1:] == before[:, 1:]).all()
    goal = f"task_1({model.explain(SCENE).facts}), \\+ task_1([]), write(yes)"
    command = ["swipl", "-q", "-g", goal, "-t", "halt", tmp_path / "mine" / "artefacts" / "rules.pl"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "yes"


def test_a_task_is_learned_again_without_a_concept_or_view(home, model, stored, tmp_path):
    images, curriculum = (
        [decode(sample.image) for sample in stored.samples(3)],
        ROOT / "examples" / "curriculum.yml",
    )
    blind = model.learn_again(0, curriculum, forbid=["colour"])
    assert not blind.rules[0]["fits"] and not re.search("red|colour", blind.rules[0]["prolog"])
    assert (blind.predict(images)[:, 1:] == model.predict(images)[:, 1:]).all()
    flags = "--again", model.outputs[2], "--data", curriculum, "--out", tmp_path / "again"
    assert invoke("teach", home / "run", *flags, "--forbid", "red").exit_code == 0
    assert not re.search(r"\bred\b|task_1\(S", load_model(tmp_path / "again").rules[2]["prolog"])
    with pytest.raises(UserError, match="neither a view nor a concept"):
        model.learn_again(0, curriculum, forbid=["color"])


def test_a_new_task_cannot_take_the_name_of_an_added_rule(model, tmp_path):
    model.add_rule("extra", "valid(_).")
    text = (ROOT / "examples" / "curriculum.yml").read_text().replace(model.outputs[2], "extra")
    (tmp_path / "more.yml").write_text(text)
    with pytest.raises(UserError, match="called 'extra' already"):
        model.learn(tmp_path / "more.yml")


def test_poppers_files_hold_the_facts_and_the_labels(model, tmp_path):
    model.export_to_popper([SCENE], [scene(("circle", GREEN, 30, 100, 25))], tmp_path / "task")
    rule = "object(S, A), is_red(A), is_left_of(A, B), is_a_triangle(B)"
    goal = f"forall(pos(valid(S)), ({rule})), \\+ (neg(valid(S)), {rule}), neg(valid(s1)), write(yes)"
    files = [tmp_path / "task" / name for name in ("bk.pl", "exs.pl")]
    done = subprocess.run(
        ["swipl", "-q", "-g", goal, "-t", "halt", *files], capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("yes", "")
    assert (
        "body_pred(is_left_of,2).\ntype(is_left_of,(object,object))."
        in (tmp_path / "task" / "bias.pl").read_text()
    )


CLASSES = {
    "a": ("circle", RED),
    "b": ("square", GREEN),
    "c": ("square", RED),
    "d": ("triangle", GREEN),
    "e": ("circle", GREEN),
}


def test_classes_get_a_rule_each_and_an_old_rule_makes_room_for_a_new_class(tmp_path):
    rng = np.random.default_rng(0)
    for name, kind in CLASSES.items():
        (folder := tmp_path / ("later" if name == "e" else "photos") / name).mkdir(parents=True)
        for number in range(30):
            other = (
                rng.choice(["circle", "square", "triangle"]),
                (0, 0, 255),
                *rng.integers(120, 190, 2),
                25,
            )
            scene((*kind, *rng.integers(5, 85, 2), 25), other).save(folder / f"{number}.png")
    (tmp_path / "classes.yaml").write_text(
        "data: {source: folder, path: photos, experiences: 2}\nobjects: {finder: plain}\nseeds: 1\n"
        "arms: {rules: {method: objects-rules}}"
    )
    run = sweep_here(tmp_path / "classes.yaml", out=tmp_path / "run", cache=tmp_path / "cache", quiet=True)
    (seed,) = run.results["arms"]["rules"]["seeds"]
    assert seed["accuracy_matrix"] == [[1, None], [1, 1]] and all(rule["fits"] for rule in seed["rules"])
    assert re.search(
        r"3\. c</b>.*\s*<p>There is a red square", (tmp_path / "run" / "report.html").read_text()
    )
    model = load_model(tmp_path / "run").learn(tmp_path / "later")
    for name, kind in CLASSES.items():
        why = model.explain(scene((*kind, 40, 40, 25), ("square", (0, 0, 255), 150, 150, 25)))
        assert (why.output, why.satisfying) == (name, [0])
    assert "green" not in model.learn_again("e", tmp_path / "later", forbid=["colour"]).rules[4]["prolog"]


def test_the_example_learns_a_rule_that_needs_its_own_relation(tmp_path, capsys):
    home = shutil.copytree(ROOT / "examples" / "own-relation", tmp_path / "mine")
    assert len((home / "my_predicates.py").read_text().splitlines()) <= 10
    run = sweep_here(
        home / "experiment.yaml", out=tmp_path / "run", cache=tmp_path / "cache", until="final", quiet=True
    )
    seeds = {name: arm["seeds"][0] for name, arm in run.results["arms"].items()}
    for name in ("python", "prolog"):
        assert seeds[name]["metrics"]["avg_accuracy"] == 1
        assert re.fullmatch(
            r"There is a \w+ object that is diagonal to a \w+ object\.", seeds[name]["rules"][0]["english"]
        )
    assert seeds["without"]["metrics"]["avg_accuracy"] < 0.9 and not seeds["without"]["rules"][0]["fits"]
    (home / "knowledge.pl").unlink()
    board = picture(
        ("circle", RED, 4, 4, 20), ("circle", (0, 0, 255), 60, 60, 20), size=(224, 224), background=(255,) * 3
    )
    assert [load_model(run.path, name).predict([board])[0, 0] > 0.5 for name in ("python", "prolog")] == [
        True,
        True,
    ]
    assert "my_predicates:diagonal_to from" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("rules.predicates=[math]", "as module:function"),
        ("rules.predicates=['json:dumps']", "a function of one object"),
        ("rules.background=wide(_).", "offers nothing"),
        ("rules.background=measure(wide). wide(_).", "Define wide/2"),
        ("rules.background=measure(x). x(_, 1).", "two predicates called x"),
        ("rules.background=measure(wide). wide(_, _) :- fail.", "no finite number"),
        ("rules.background=property(evil). evil(_) :- halt.", "may not use halt/0"),
        ("rules.background=missing.pl", "missing.pl"),
    ],
)
def test_a_faulty_predicate_is_named(home, arms, tmp_path, setting, message):
    with pytest.raises(UserError, match=message):
        sweep(home, setting, out=tmp_path / "run")


@pytest.mark.skipif("ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs real data")
def test_it_solves_the_first_hard_tasks_of_the_public_generator(tmp_path):
    data = Path(os.environ["ORCHESTRATOR_TEST_DATA"])
    settings = f"data.path={data / 'kandy-hard'}", f"data.config={data / 'kandy-curricula' / 'config.yml'}"
    (seed,) = sweep(tmp_path, *settings, "data.tasks=3", until="final", evaluate_on="val")["objects-rules"][
        "seeds"
    ]
    assert seed["accuracy_matrix"][-1] == [1, 1, 1] and all(rule["fits"] for rule in seed["rules"])
