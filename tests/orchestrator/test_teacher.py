"""Methods that compare images with texts, on a backbone that reads no text."""

import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from orchestrator import UserError, load_model
from orchestrator.pipeline.train_once import ready_arm
from tests.tiny_models import tiny_vit
from tests.tiny_text_models import tiny_pair
from tests.without_ray import sweep_here
from trainables.parts.teacher_map import DAMPING, PENALTY
from trainables.training.stream import Stream

pytestmark = pytest.mark.slow

EXPERIMENT = """
data: {source: folder, path: photos, step: 2, val_size: 3}
concepts: {file: concepts.yaml}
backbone: ./vit
teacher: {name: ./siglip, images: 4}
seeds: 1
fixed: {epochs: 3, batch_size: 8, elastic_net.iterations: 50}
arms:
  grounded: {method: grounded}
  ci-cbm: {method: ci-cbm}
  label-free: {method: label-free-cbm, cutoff: -1}
  labo: {method: labo}
  zero-shot: {method: zero-shot}
  ridge: {method: ridge}
"""
COLOURS = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200), "yellow": (200, 200, 0)}


def paint(folder, colour):
    folder.mkdir(parents=True)
    for index, noise in enumerate(np.random.default_rng(colour).integers(0, 55, (15, 16, 16, 3))):
        Image.fromarray((noise + colour).astype(np.uint8)).save(folder / f"{index}.png")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("teacher")
    for name, colour in COLOURS.items():
        paint(home / "photos" / name, colour)
    (home / "concepts.yaml").write_text("".join(f"{name}: [is {name}, a square]\n" for name in COLOURS))
    (home / "mine.yaml").write_text(EXPERIMENT)
    tiny_pair(home / "siglip", "siglip")
    tiny_vit(home / "vit")
    return home


@pytest.fixture(scope="module")
def results(home):
    return sweep(home, "run").results


def sweep(home, out, **options):
    return sweep_here(home / "mine.yaml", out=home / out, cache=home / "cache", quiet=True, **options)


def test_the_teacher_embeds_only_its_sample_of_the_training_images_once_for_all_arms(home, results):
    sets = [list(folder.glob("*/pooled.npy")) for folder in (home / "cache/features").iterdir()]
    taught, whole = sorted(sets, key=len)
    assert len(whole) == 12 and [np.load(file).shape[1] for file in taught] == [4] * 4
    assert all("train" in file.parent.name for file in taught)
    for arm in ("grounded", "ci-cbm", "label-free"):
        assert results["arms"][arm]["summary"]["last_accuracy"]["mean"] == 1


def test_the_map_is_the_ridge_on_the_pairs_so_far_and_a_task_shows_no_other(home, results):
    plan = ready_arm(str(home / "mine.yaml"), "zero-shot", [], str(home / "cache"))
    stream = Stream(plan.stream, plan.arm.needs)
    tasks = [stream.task(step, 0) for step in range(2)]
    assert [task.taught.labels.tolist() for task in tasks] == [[0] * 4 + [1] * 4, [2] * 4 + [3] * 4]
    taught = tasks[0].taught + tasks[1].taught
    features, embeddings = (
        normalize(each.inputs()["pooled"]) for each in (tasks[1].recall(taught.ids), taught)
    )
    wanted = Ridge(PENALTY * 16 * features.var(0).mean()).fit(features.astype(float), embeddings)
    test = stream.held_out("test").inputs()["pooled"]
    mapped = load_model(home / "run", "zero-shot").saved.method.teacher(test)
    assert np.allclose(mapped, wanted.predict(normalize(test)), atol=1e-3)
    spread = np.cov(embeddings.T, bias=True)
    from_texts = np.linalg.solve(
        spread + DAMPING * spread.diagonal().mean() * np.eye(len(spread)), wanted.coef_
    )
    found = load_model(home / "run", "grounded").saved.method.detectors.teacher.from_texts.numpy()
    assert np.linalg.norm(found - from_texts) < 1e-3 * np.linalg.norm(from_texts)


def test_its_sample_counts_only_for_the_arms_that_use_it(home, results):
    sweep(home, "run", arms=["ridge"], overrides={"teacher.images": 2})
    with pytest.raises(UserError, match=r"teacher\.images"):
        sweep(home, "run", arms=["labo"], overrides={"teacher.images": 2})


@pytest.mark.parametrize("arm", ["grounded", "ci-cbm", "labo", "zero-shot"])
def test_a_handed_on_model_answers_alike_without_its_teacher(home, results, tmp_path, arm):
    model, images = load_model(home / "run", arm), sorted((home / "photos").glob("*/0.png"))
    wanted = model.predict(images)
    model.save(tmp_path / "copy")
    shutil.move(home / "siglip", home / "away")
    try:
        copy = load_model(tmp_path / "copy")
        assert np.array_equal(copy.predict(images), wanted)
    finally:
        shutil.move(home / "away", home / "siglip")
    assert not [name for name in copy.saved.method.state_dict() if name.endswith("teacher.sums")]


def test_a_model_learns_a_new_class_through_the_map_that_it_has(home, results, tmp_path):
    paint(tmp_path / "new/cyan", (0, 200, 200))
    (tmp_path / "more.yaml").write_text("cyan: [is cyan, a square]")
    model = load_model(home / "run", "grounded")
    taught = model.learn(tmp_path / "new", tmp_path / "more.yaml")
    answers = taught.predict([tmp_path / "new/cyan/0.png", home / "photos/red/0.png"]).argmax(1)
    assert [taught.outputs[answer] for answer in answers] == ["cyan", "red"]
    with pytest.raises(UserError, match="teacher has seen"):
        model.forget(shutil.copytree(home / "photos/red", tmp_path / "old/red").parent)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"data.shots": 2}, "`data.shots` may keep none"),
        ({"teacher": None, "text": "siglip"}, "name that model in `teacher`"),
        ({"teacher": "vit"}, "vit"),
    ],
)
def test_what_cannot_work_is_refused_at_once(home, overrides, words):
    overrides = {
        key: str(home / value) if isinstance(value, str) else value for key, value in overrides.items()
    }
    with pytest.raises(UserError, match=words):
        sweep(home, "refused", arms=["grounded"], overrides=overrides)
    assert not (home / "refused").exists()
