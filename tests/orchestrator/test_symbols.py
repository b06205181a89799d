"""Scenes as tables of symbols: a sweep on them, their saved model, their errors, and a finder's own tables."""

import csv
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from datagen.features.objects.pinning import pin_symbols
from datagen.features.objects.spec import Objects
from datagen.features.objects.symbols import SymbolExtractor
from datagen.manifest.scene_tables import SceneTables
from datagen.manifest.symbolic_source import SymbolicSource
from orchestrator import UserError, load_model
from orchestrator.commands.app import app
from tests.scenes import BLUE, GREEN, RED, picture
from tests.without_ray import sweep_here

pytestmark = pytest.mark.slow
real_data = pytest.mark.skipif(
    "ORCHESTRATOR_TEST_DATA" not in os.environ, reason="needs ORCHESTRATOR_TEST_DATA"
)

TASKS = {
    "even": lambda pieces, pairs: sum(pips for _, pips in pieces) % 2 == 0,
    "stacked": lambda pieces, pairs: any((pieces[a][0], pieces[b][0]) == ("red", "blue") for a, b in pairs),
    "high": lambda pieces, pairs: any(colour == "green" and pips >= 4 for colour, pips in pieces),
}
SMALL = {
    "scenes.csv": "scene,label\na,yes\nb,no\n",
    "objects.csv": "scene,object,Colour,mass,shiny\na,1,red,1.5,yes\na,2,blue,2,no\nb,1,red,3,\n",
    "relations.csv": "scene,relation,from,to\na,on top of,2,1\na,on top of,2,1\n",
}


def written(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder


def tables(folder, tasks, seed):
    rng = np.random.default_rng(seed)
    lines = {"scenes.csv": ["scene,task,label,split"], "objects.csv": ["scene,object,colour,pips"]}
    lines["relations.csv"] = ["scene,relation,from,to"]
    for task, number in ((task, number) for task in tasks for number in range(120)):
        while True:
            pieces = [
                (rng.choice(["red", "blue", "green"]), rng.integers(1, 7)) for _ in range(rng.integers(2, 6))
            ]
            pairs = [rng.permutation(len(pieces))[:2] for _ in range(2)]
            if (label := TASKS[task](pieces, pairs)) == number % 2:
                break
        scene, split = f"{task}-{number}", ("train", "train", "train", "train", "val", "test")[number // 20]
        lines["scenes.csv"].append(f"{scene},{task},{label},{split}")
        lines["objects.csv"] += [f"{scene},p{at},{colour},{pips}" for at, (colour, pips) in enumerate(pieces)]
        lines["relations.csv"] += [f"{scene},on_top_of,p{first},p{second}" for first, second in pairs]
    return written(folder, {name: "\n".join(rows) for name, rows in lines.items()})


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def sweep(data, home, arms=("objects-rules",), **flags):
    flags = {"until": "final", **flags}
    return sweep_here(
        "scenes", data=data, out=home / "run", cache=home / "cache", arms=arms, seeds=1, **flags
    )


def first_seed(run, arm="objects-rules"):
    return run.results["arms"][arm]["seeds"][0]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("symbols")


@pytest.fixture(scope="module")
def run(home):
    return sweep(tables(home / "data", ["even", "stacked"], 0), home, until="report")


def test_a_sweep_finds_the_true_rules(home, run):
    assert [rule["english"] for rule in first_seed(run)["rules"]] == [
        "The sum of the pips is even.",
        "There is a red object that is on top of a blue object.",
    ]
    assert first_seed(run)["accuracy_matrix"][-1] == [1, 1]
    assert "The sum of the pips is even." in (home / "run" / "report.html").read_text()


def test_the_saved_model_predicts_explains_and_learns_from_tables(home, run, tmp_path):
    new = tables(tmp_path / "new", ["high"], 1)
    command("teach", home / "run", "--data", new, "--out", tmp_path / "taught")
    model = load_model(tmp_path / "taught")
    assert model.rules[2]["english"] == "There is a green object that has at least 4 pips."
    assert (model.logits(new)[:, 2] > 0).tolist() == [False, True] * 60
    assert "pips is even" in command("explain", tmp_path / "taught", new / "high-3", "--output", "even")
    command("predict", tmp_path / "taught", new, "--out", tmp_path / "answers.csv")
    rows = list(csv.reader((tmp_path / "answers.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row[0] for row in rows[1:]] == [f"high-{number}" for number in range(120)]
    with pytest.raises(UserError, match="This model takes symbols"):
        model.logits(picture())


def test_columns_and_relations_in_any_script_reach_english_and_prolog(tmp_path):
    data = tables(tmp_path / "data", ["stacked"], 0)
    for file, old, new in (
        ("objects.csv", "colour,pips", "Цвет,点数"),
        ("relations.csv", "on_top_of", "выше"),
    ):
        (data / file).write_text((data / file).read_text().replace(old, new), encoding="utf-8")
    (rule,) = first_seed(sweep(data, tmp_path))["rules"]
    assert rule["english"] == "There is a red object that is выше a blue object."
    model = load_model(tmp_path / "run")
    model.add_rule(
        "mine", "valid(S) :- object(S, A), has(A, red), other(S, A, B), has(B, blue), holds(выше, A, B)."
    )
    model.add_rule("plain", "valid(S) :- alike(S, цвет), object(S, A), measure(A, 点数, _).")
    answers = model.logits(data) > 0
    assert answers[:, 1].tolist() == [False, True] * 60 and 0 < answers[:, 2].sum() < 60


def test_words_that_are_numbers_can_be_summed(tmp_path):
    objects = tables(tmp_path / "data", ["even"], 0) / "objects.csv"
    words = dict(zip("123456", ["one", "two", "three", "four", "five", "six"], strict=True))
    objects.write_text(re.sub(r"(?m)\d$", lambda digit: words[digit[0]], objects.read_text()))
    assert (
        first_seed(sweep(objects.parent, tmp_path))["rules"][0]["english"] == "The sum of the pips is even."
    )


def test_sizes_keep_the_first_scenes_of_each_label(tmp_path):
    scenes = "scene,label,split\na,1,train\nb,1,train\nc,1,train\nd,0,train\ne,0,val\nf,1,test\n"
    source = SymbolicSource(
        written(tmp_path / "data", {**SMALL, "scenes.csv": scenes}), sizes=(3, None, None)
    )
    assert [each.scene for each in source.read_group(0).samples] == ["a", "b", "d", "e", "f"]


def test_a_column_of_pictures_is_said_to_be_unread(tmp_path):
    scenes = "scene,label,image\n" + "".join(f"s{n},{n % 2 == 0},{n}.png\n" for n in range(8))
    objects = "scene,object,pips\n" + "".join(f"s{n},a,{n}\n" for n in range(8))
    source = SymbolicSource(written(tmp_path / "data", {"scenes.csv": scenes, "objects.csv": objects}))
    assert source.describe().skipped == ["Columns of scenes.csv that are not read: image."]


def test_a_column_with_one_word_marks_only_its_objects(tmp_path):
    objects = "scene,object,state\na,1,broken\na,2,\nb,1,\n"
    read = SceneTables(written(tmp_path / "data", {**SMALL, "objects.csv": objects}))
    (arrays,) = SymbolExtractor(pin_symbols(Objects(), read.symbols()))(list(read.scenes.values()))
    assert arrays["objects.given.state"][:, :2, 0].tolist() == [[1, 0], [0, 0]]


def test_a_word_that_the_model_lacks_is_not_taught_in_silence(home, run, tmp_path):
    new = tables(tmp_path / "new", ["high"], 1)
    (new / "objects.csv").write_text((new / "objects.csv").read_text().replace("green", "teal"))
    with pytest.raises(UserError, match="such as 'teal'"):
        load_model(home / "run").learn(new)


def test_columns_are_words_numbers_or_flags(tmp_path):
    read = SceneTables(written(tmp_path / "clean", SMALL))
    symbols = read.symbols()
    assert symbols.views == {"colour": ("blue", "red")}
    assert (symbols.measures, symbols.properties) == (("mass",), ("shiny",))
    assert read.scenes["a"].facts.relations == {"on_top_of": [(1, 0)]} and not symbols.has_boxes
    as_saved = {name: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n") for name, text in SMALL.items()}
    as_saved["objects.csv"] = as_saved["objects.csv"].replace("b;1;red", "b;1;Red.")
    assert SceneTables(written(tmp_path / "saved", as_saved)).scenes == read.scenes


@pytest.mark.parametrize(
    ("file", "row", "message"),
    [
        ("relations.csv", "b,near,1,2", r"relations.csv, line 4.*the scene 'b' has no object '2'"),
        ("relations.csv", "c,near,1,2", r"relations.csv, line 4.*has no scene 'c'"),
        ("relations.csv", "a,near,1,1", r"relations.csv, line 4.*joins two objects"),
        ("objects.csv", "c,1,red,1,no", r"objects.csv, line 5.*has no scene 'c'"),
        ("objects.csv", "b,1,red,1,no", r"objects.csv, line 5.*has an object '1' already"),
        ("objects.csv", "b,2,red,,no", r"objects.csv, line 5.*needs one for every object"),
        ("objects.csv", "b,2,red,#DIV/0!,no", r"objects.csv, line 5.*'#DIV/0!' is none"),
        ("scenes.csv", "a,no", r"scenes.csv, line 4.*has a label already"),
    ],
)
def test_a_wrong_row_is_refused_by_its_line(tmp_path, file, row, message):
    with pytest.raises(UserError, match=message):
        SymbolicSource(written(tmp_path / "data", {**SMALL, file: SMALL[file] + row})).describe()


def test_what_a_finder_saw_can_be_corrected_and_learned_from(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(80):
        shapes = ("square" if number % 2 else "circle", *rng.choice(["triangle", "circle"], 2))
        places = zip(
            shapes, rng.permutation([RED, GREEN, BLUE]).tolist(), 8 + 64 * rng.permutation(3), strict=True
        )
        file = tmp_path / "images" / "task" / ("train" if number < 60 else "test") / str(number % 2 == 1)
        file.mkdir(parents=True, exist_ok=True)
        drawn = ((shape, tuple(colour), left, rng.integers(5, 60), 32) for shape, colour, left in places)
        picture(*drawn).save(file / f"{number}.png")
    command("objects", tmp_path / "images", "--out", tmp_path / "sheet.png", "--tables", tmp_path / "tables")
    objects = tmp_path / "tables" / "objects.csv"
    objects.write_text(objects.read_text().replace("square", "box"))
    shutil.rmtree(tmp_path / "images")
    seed = first_seed(sweep(tmp_path / "tables", tmp_path))
    assert seed["accuracy_matrix"] == [[1]] and seed["rules"][0]["english"] == "There is a box."


@real_data
def test_zendo(tmp_path):
    run = sweep(Path(os.environ["ORCHESTRATOR_TEST_DATA"], "zendo"), tmp_path, evaluate_on="val")
    assert first_seed(run)["accuracy_matrix"][-1][0] >= 0.97


@real_data
def test_svrts_first_problems_get_their_true_rules(tmp_path):
    folder = Path(os.environ["ORCHESTRATOR_TEST_DATA"], "svrt")
    seed = first_seed(sweep(folder, tmp_path, evaluate_on="val", overrides=["data.tasks=3"]))
    assert seed["rules"][0]["english"] == "There is an object that has the same outline as another object."
    assert seed["rules"][2]["english"] == "Every object touches another object."
