"""Objects in a stranger's images: the sheet, labels, words, a detector, and CLEVR-Hans's layouts."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from datagen.features.objects.finders.detector import Detector
from datagen.photos.sources import PhotoSource
from orchestrator import UserError, load_model, load_run
from orchestrator.commands.app import app
from orchestrator.report.tables.summary import results_table
from orchestrator.run_folder.results_json import Results
from tests.scenes import BLUE, GREEN, RED, picture
from tests.tiny_text_models import tiny_detector, tiny_pair
from tests.without_ray import sweep_here

pytestmark = pytest.mark.slow

CLASSES = {"class0": "circle", "class1": "square", "class2": "triangle"}
SIZES = {"train": 12, "val": 4, "test": 4}


def scene(shape, rng):
    """A red one of that shape, and two others of any shape."""
    kinds = [(shape, RED), *((rng.choice(list(CLASSES.values())), colour) for colour in (GREEN, BLUE))]
    places = 8 + 64 * rng.permutation(3) + rng.integers(12, size=3)
    return picture(
        *((*kind, left, rng.integers(5, 60), 32) for kind, left in zip(kinds, places, strict=True))
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home, rng = tmp_path_factory.mktemp("objects"), np.random.default_rng(0)
    for name, shape in CLASSES.items():
        for split, count in SIZES.items():
            (folder := home / "data" / split / name).mkdir(parents=True)
            for number in range(count):
                scene(shape, rng).save(folder / f"{number}.jpg")
    tiny_pair(home / "siglip", "siglip")
    return home


def look_model(home):
    return [f"objects.look_model={home / 'siglip'}", "objects.look_size=32"]


def objects_command(*arguments):
    return CliRunner().invoke(app, ["objects", *map(str, arguments)])


def sweep(home, out, *overrides, data="data", arms=("objects-rules",)):
    flags = {"data": home / data, "arms": arms, "seeds": 1, "quiet": True, "overrides": overrides}
    return sweep_here("scenes", out=home / out, cache=home / "cache", **flags).results["arms"]


def test_the_sheet_is_drawn_whatever_else_the_folder_holds(home, tmp_path):
    folder = shutil.copytree(home / "data" / "train" / "class0", tmp_path / "in")
    (folder / "torn.png").write_bytes(b"no image")
    picture().save(folder / "blank.png")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(
        folder / "noise.png"
    )
    done = objects_command(folder, "--out", tmp_path / "sheet.png", "--table", tmp_path / "found.csv")
    assert done.exit_code == 0 and "Objects: 36. Images: 14." in done.stdout
    for problem in (
        "torn.png: The data is not an image",
        "no object: 1 of 14 (",
        "noise.png). The first reason",
    ):
        assert problem in done.stderr
    assert Image.open(tmp_path / "sheet.png").width > 1200
    rows = list(csv.DictReader((tmp_path / "found.csv").read_text().splitlines()))
    for row in rows:
        red, green, blue = Image.open(tmp_path / row["file"]).getpixel((int(row["x"]), int(row["y"]) + 4))
        assert row["colour"] == ("red", "green", "blue")[np.argmax([red, green, blue])]
    assert len(rows) == 36 and "--overwrite" in str(
        objects_command(folder, "--out", tmp_path / "sheet.png").exception
    )


@pytest.fixture(scope="module")
def labelled(home):
    """The table of `orchestrator objects`, in which a user names the red shapes of two images a class."""
    objects_command(home / "data", "--count", 60, "--out", home / "sheet.png", "--table", home / "all.csv")
    rows = [
        row for row in csv.DictReader((home / "all.csv").read_text().splitlines()) if row["colour"] == "red"
    ]
    chosen = [
        row for row in rows if row["file"].endswith(("/0.jpg", "/1.jpg")) and "/test/" not in row["file"]
    ]
    lines = [f"{row['file']},{row['x']},{row['y']},{CLASSES[row['file'].split('/')[2]]}'s" for row in chosen]
    (home / "labels.csv").write_text("\n".join(["file,x,y,shape", *lines]))
    return sweep(
        home, "labelled", f"objects.labels={home / 'labels.csv'}", *look_model(home), "show_validation=true"
    )


def test_a_few_labels_give_rules_in_the_users_words_and_the_table_says_so(home, labelled):
    arm, model = labelled["objects-rules"], load_model(home / "labelled")
    assert [rule["english"] for rule in model.rules] == [
        f"There is a red {shape}'s." for shape in CLASSES.values()
    ]
    assert "objects-rules is given 12 labelled objects. That is supervision of a kind." in arm["notes"]
    assert any(note.startswith("Of 12 labelled objects, 6 are not used") for note in arm["notes"])
    table = results_table(Results.model_validate(load_run(home / "labelled").results))
    assert table.header[1:3] == ["accuracy", "validation"] and table.rows[0][1:3] == ["1.000", "1.000"]
    assert 'class="sheet"><img' in (home / "labelled" / "report.html").read_text()
    new = scene("triangle", np.random.default_rng(5))
    assert model.explain(new).output == "class2"
    assert str(home) + "/labels.csv" not in (model.saved.folder / "model.json").local_path.read_text()


def test_class_folders_run_both_arms_and_one_refused_image_stops_neither(home):
    folder = shutil.copytree(home / "data", home / "flawed")
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "train" / "class1" / "noise.png")
    arms = sweep(home, "flawed-run", "arms.objects-cem.lr=0.003", "epochs=2", data="flawed", arms=[])
    assert arms["objects-rules"]["summary"]["last_accuracy"]["mean"] == 1 and arms["objects-cem"]["seeds"]
    assert any(
        "refused, which are left out of training and of every score: 1 of 61 (train/class1/noise.png)" in note
        for note in arms["objects-rules"]["notes"]
    )


def disc_at(x, y, size):
    return picture(("circle", RED, x - 6, y - 6, 12), size=size)


def write_task(folder, draw, counts):
    """`draw` gives a scene for a label."""
    for split, count in counts.items():
        for label, number in np.ndindex(2, count):
            (home := folder / split / ("false", "true")[label]).mkdir(parents=True, exist_ok=True)
            draw(label).save(home / f"{number}.png")


def test_a_rule_of_halves_holds_in_images_of_any_shape(home):
    rng = np.random.default_rng(0)

    def draw(is_low):
        width, height = ((120, 120), (200, 60), (60, 200))[rng.integers(3)]
        y = rng.integers(8, height // 2 - 2) + is_low * (height // 2 - 5)
        return disc_at(rng.integers(8, width - 8), y, (width, height))

    write_task(home / "halves" / "low", draw, {"train": 20, "val": 2, "test": 2})
    sweep(home, "halves-run", data="halves")
    model = load_model(home / "halves-run")
    assert model.rules[0]["fits"] and "half" in model.rules[0]["english"]
    model.add_rule("in Prolog", "valid(S) :- object(S, A), half(A, lower).")
    said = model.predict([disc_at(200, y, (400, 150)) for y in (65, 85, 135)]) > 0.5
    assert said.T.tolist() == [[False, True, True]] * 2


def test_a_refused_image_is_neither_learned_nor_scored_nor_answered(home):
    rng = np.random.default_rng(0)

    def draw(is_red, count=1):
        places = rng.integers(70, size=count)
        return picture(
            *(("circle", RED if is_red else BLUE, 5 + 40 * at, top, 20) for at, top in enumerate(places))
        )

    write_task(task := home / "crowded" / "red", draw, {"train": 20, "val": 4, "test": 6})
    for name in ("train/true/a", "train/true/b", "val/true/a", "test/true/a", "test/true/b", "test/false/a"):
        draw("true" in name, count=4).save(task / f"{name}.png")
    settings = "arms.objects-rules.objects.most=3", "arms.objects-cem.lr=0.003", "epochs=2"
    arms = sweep(home, "crowded-run", *settings, data="crowded", arms=[])
    (seed,) = arms["objects-rules"]["seeds"]
    assert (seed["rules"][0]["errors"], seed["rules"][0]["samples"]) == (0, 40)
    assert (seed["metrics"]["avg_accuracy"], seed["metrics"]["val_accuracy"]) == (1, 1)
    assert len(seed["refused"]) == 3 and load_run(home / "crowded-run").results["comparisons"] == []
    assert any("of every score: 6 of 66" in note for note in arms["objects-rules"]["notes"])
    with pytest.raises(UserError, match="it has 4 objects"):
        load_model(home / "crowded-run", "objects-rules").predict([task / "test/false/a.png"])


def test_forbidding_names_only_classes_that_the_data_has(home):
    with pytest.raises(UserError, match=r"names 'clas0', which the data lacks\. Did you mean 'class0'"):
        sweep(home, "refused", "rules.forbid=[{view: colour, when: [clas0]}]")


def test_other_words_reuse_the_detectors_boxes_and_a_bundle_needs_no_model_folder(
    home, monkeypatch, tmp_path
):
    detector, searched, find = tiny_detector(tmp_path / "owl"), [], Detector.find
    monkeypatch.setattr(Detector, "find", lambda self, images: searched.extend(images) or find(self, images))
    pair = shutil.copytree(home / "siglip", tmp_path / "siglip")
    settings = [
        "objects.finder=detector",
        f"objects.model={detector}",
        "objects.options.share=0.999",
        "rules.literals=1",
    ]
    settings += [
        f"objects.look_model={pair}",
        "objects.look_size=32",
        f"objects.words_model={pair}",
        "data.train_size=6",
    ]
    for out, words in (("first", "[box, ball]"), ("second", "[cube, cone]")):
        arms = sweep(home, out, *settings, f"objects.words.kind={words}", "objects.prompts=a toy")
    assert len(searched) == 3 * (6 + 4 + 4)
    given = "prompts for its detector (a toy) and words for its concepts (cube, cone)"
    assert f"objects-rules is given {given}. That is supervision of a kind." in arms["objects-rules"]["notes"]
    model, image = load_model(home / "second"), home / "data" / "test" / "class0" / "0.jpg"
    seen = model.objects(image)
    assert {"cube", "cone"} <= set(model.concepts) and seen[0].concepts["kind"] in ("cube", "cone")
    model.save(tmp_path / "bundled", bundle=True)
    shutil.rmtree(detector), shutil.rmtree(pair)
    assert load_model(tmp_path / "bundled").objects(image) == seen


def test_clevr_hans_is_read_alike_from_its_own_layout_and_from_class_folders(home, tmp_path):
    for file in (home / "data").rglob("*.jpg"):
        (folder := tmp_path / "CLEVR-Hans3" / file.parts[-3] / "images").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"CLEVR_Hans_classid_{file.parent.name[-1]}_{int(file.stem):06}.png")
    picture().save(tmp_path / "CLEVR-Hans3" / "teaser.png")

    def read(path):
        source = PhotoSource("clevr-hans", str(path), home / "downloads")
        description = source.describe()
        samples = [
            sorted((each.split, each.image) for each in source.read_group(at).samples) for at in range(3)
        ]
        return description, samples

    (official, own), (excerpt, others) = read(tmp_path), read(home / "data")
    assert own == others and official.groups == excerpt.groups == list(CLASSES)
    assert official.notes == ["A subset of CLEVR-Hans3: 3 classes, 12 training and 4 test images each."]
    assert "teaser.png" in official.skipped[0]
    with pytest.raises(UserError, match="does not hold CLEVR-Hans"):
        read(home / "data" / "train")
