"""`predict` on folders as people have them."""

import csv
import gc
import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from typer.testing import CliRunner

from orchestrator import UserError, load_model
from orchestrator.commands.app import app
from orchestrator.model import predicting
from tests.scenes import RED, picture

pytestmark = pytest.mark.usefixtures("home")


def predict(model, folder, *flags, out="answers.csv"):
    return CliRunner().invoke(app, ["predict", model, folder, "--out", out, *flags])


def rows(file="answers.csv"):
    with Path(file).open() as lines:
        return list(csv.DictReader(lines))


def test_the_good_images_get_their_rows_and_every_bad_one_is_named():
    predict("model", "probes", out="clean.csv")
    Path("probes/a text.png").write_text("no image")
    Path("probes/frog/cut.png").write_bytes(Path("probes/frog/0.png").read_bytes()[:200])
    Path("probes/gone.jpg").symlink_to("nowhere")
    done = predict("model", "probes")
    assert str(done.exception) == "3 of the 9 images, named above, have no row."
    assert [name in done.stderr for name in ("a text.png", "frog/cut.png", "gone.jpg")] == [True] * 3
    assert rows() == rows("clean.csv") and len(rows()) == 6
    with pytest.raises(UserError, match=r"(?s)a text\.png.*cut\.png.*gone\.jpg"):
        load_model("model").predict("probes")


def test_a_rule_model_names_the_image_that_its_finder_refuses():
    crowd = [("square", RED, 5 + 14 * at, 40, 8) for at in range(13)]
    picture(*crowd).save("scenes/crowd.png")
    done = predict("named", "scenes")
    assert "scenes/crowd.png: it has 13 objects" in done.stderr and isinstance(done.exception, UserError)
    assert len(rows()) == 54
    with pytest.raises(UserError, match="Image 1: it has 13 objects"):
        load_model("named").predict(["scenes/00.png", picture(*crowd)])


def test_no_table_is_written_if_no_image_is_good():
    Path("bad").mkdir()
    Path("bad/0.png").touch()
    assert isinstance(predict("model", "bad").exception, UserError) and not Path("answers.csv").exists()


@pytest.mark.parametrize("out", ["answers.csv", "answers.parquet"])
def test_an_existing_file_is_never_lost_unless_the_user_says_so(out):
    (file := Path(out)).write_text("my,own\n1,2\n")
    assert "holds no predictions" in str(predict("model", "probes", out=out).exception)
    assert file.read_text() == "my,own\n1,2\n"
    assert predict("model", "probes", "--overwrite", out=out).exit_code == 0
    first = file.read_bytes()
    assert predict("model", "probes", out=out).exit_code == 0 and not list(Path().glob("*~"))
    done = predict("model", "new", out=out)
    assert done.exit_code == 0 and f"kept as {out}.~1~" in done.stderr
    assert Path(f"{out}.~1~").read_bytes() == first != file.read_bytes()


@pytest.mark.parametrize("model", ["model", "named"])
def test_one_image_at_a_time_is_held_at_full_size(monkeypatch, model):
    opened, most, open_image = [], [], predicting.open_image

    def watched(*arguments):
        most.append(sum(each() is not None for each in opened))
        opened.append(weakref.ref(image := open_image(*arguments)))
        return image

    monkeypatch.setattr(predicting, "open_image", watched)
    loaded = load_model(model)
    gc.disable()
    try:
        loaded.predict("scenes")
    finally:
        gc.enable()
    assert most == [0] * 54


@pytest.mark.parametrize("form", ["jpg", "png", "webp", "tif"])
def test_a_pillow_image_is_turned_upright_as_its_file_is(form):
    scene, model = picture(("square", RED, 10, 10, 50), size=(90, 90)), load_model("model")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
    scene.rotate(180).save(file := f"turned.{form}", exif=exif)
    upright, turned = (model.concept_probabilities(each) for each in (scene, scene.rotate(180)))
    with Image.open(file) as image:
        found = model.concept_probabilities(image)
        assert (model.concept_probabilities(image) == found).all()
    assert (found == model.concept_probabilities(file)).all()
    assert np.abs(found - upright).max() < np.abs(found - turned).max()


def test_no_images_give_no_rows():
    shutil.rmtree("clip")
    model = load_model("model")
    assert (model.predict([]).shape, model.concept_probabilities([]).shape) == ((0, 4), (0, 8))
