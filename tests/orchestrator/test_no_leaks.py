"""Under the default settings, a run is scored and tuned on nothing that it should not know."""

import json
import pickle
import shutil
from itertools import product

import numpy as np
import pytest
from PIL import Image

from datagen import Description, Group, Sample
from orchestrator import UserError, load_model
from orchestrator.experiment.best_config import best_of
from orchestrator.report.tables.summary import results_table
from orchestrator.run_folder.results_json import Results
from tests.pictures import encoded, photograph, save
from tests.tiny_models import tiny_vit
from tests.without_ray import plans, search, sweep_here

pytestmark = pytest.mark.slow

RIDGE = {"method": "ridge", "space": {"alpha": [0.01, 1, 100]}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Six classes of 20 oblong photographs."""
    home, rng = tmp_path_factory.mktemp("leaks"), np.random.default_rng(0)
    for label, number in np.ndindex(6, 20):
        save(photograph(rng), home / "photos" / f"c{label}" / f"{number}.png")
    tiny_vit(home / "vit")
    return home


def write(home, name, arm=RIDGE, seeds=1, **data):
    data = {"source": "folder", "path": "photos", **data}
    if ":" in data["source"]:
        del data["path"]
    content = {"backbone": "./vit", "precision": "float32", "seeds": seeds, "data": data, "arms": {"a": arm}}
    (home / f"{name}.yaml").write_text(json.dumps(content))
    return home / f"{name}.yaml"


def sweep(home, name, *arguments, **keys):
    experiment = write(home, name, *arguments, **keys)
    return sweep_here(experiment, out=home / name, cache=home / "cache", quiet=True, until="final")


def write_given_splits(folder, copied):
    """Two classes with 8 training, 3 validation and 5 test images. `copied` says how many of a split are copies."""
    rng = np.random.default_rng(1)
    for name in "ab":
        originals = [photograph(rng) for _ in range(8)]
        for number, image in enumerate(originals):
            save(image, folder / "train" / name / f"{number}.png")
        for split, count in (("val", 3), ("test", 5)):
            for number in range(count):
                image = originals[number].reduce(2) if number < copied[split] else photograph(rng)
                save(image, folder / split / name / f"{number}.jpg", quality=90)


def test_copies_in_given_splits_are_left_out_and_counted(home):
    write_given_splits(home / "given", {"val": 1, "test": 2})
    run = sweep(home, "copies", path="given")
    assert [len(run.outputs("a", split=split)["ids"]) for split in ("val", "test")] == [4, 6]
    notes = results_table(Results.model_validate(run.results)).notes
    assert "Test images that are left out of the score as copies of other splits' images: 4." in notes


def test_a_class_that_has_only_copies_to_be_tested_on_is_refused(home):
    write_given_splits(home / "all copies", {"val": 0, "test": 5})
    with pytest.raises(UserError, match="Every test image of 'a' is a copy"):
        sweep(home, "refused", path="all copies")


class WithCopies:
    """Its first two test images are training images, as JPEGs."""

    def describe(self):
        return Description("classes", "with copies", ["a", "b"], 24)

    def read_group(self, index):
        rng = np.random.default_rng(index)
        images = [photograph(rng) for _ in range(10)]
        splits = ["train"] * 6 + ["val"] * 2 + ["test"] * 2
        copies = [Sample("test", encoded(image, "JPEG"), index) for image in images[:2]]
        return Group(
            [*copies, *(Sample(*each, index) for each in zip(splits, map(encoded, images), strict=True))]
        )


def test_the_copies_in_a_users_own_source_are_left_out_too(home):
    (home / "copying.py").write_text(
        "from tests.orchestrator import test_no_leaks\n\n\nclass Own(test_no_leaks.WithCopies):\n    pass\n"
    )
    assert (sweep(home, "own", source="copying:Own").outputs("a")["ids"] % 100).tolist() == [2, 3, 2, 3]


def test_a_benchmark_keeps_its_test_set_and_gives_both_figures(home):
    """Each class has ten training images and four for testing. The first two of those are training images."""
    rng, folder = np.random.default_rng(2), home / "cifar-100-python"
    rows = np.array([np.asarray(photograph(rng, (32, 32))).transpose(2, 0, 1).ravel() for _ in range(24)])
    files = {
        "meta": {"fine_label_names": ["apple", "bee"]},
        "train": {"data": rows[:20], "fine_labels": [0, 1] * 10},
        "test": {"data": np.concatenate([rows[:4], rows[20:]]), "fine_labels": [0, 1] * 4},
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content))
    run = sweep(home, "benchmark", source="cifar100", path="cifar-100-python")
    outputs, metrics = run.outputs("a"), run.results["arms"]["a"]["seeds"][0]["metrics"]
    fresh = [Image.fromarray(row.reshape(3, 32, 32).transpose(1, 2, 0)) for row in rows[20:]]
    hits = load_model(home / "benchmark").logits(fresh).argmax(1) == [0, 1, 0, 1]
    assert len(outputs["ids"]) == 8
    assert metrics["accuracy_without_copies"] == hits.mean() != metrics["last_accuracy"]
    assert "accuracy without copies" in results_table(Results.model_validate(run.results)).header


def test_each_class_order_is_chosen_on_its_own_early_classes(home):
    arm = sweep(home, "orders", seeds=3, step=2, reorder=True, val_size=5).results["arms"]["a"]
    assert [other["runs"] for other in arm["search"]["others"]] == [[1], [2]]
    for seed, own in zip(arm["seeds"][1:], arm["search"]["others"], strict=True):
        order = [name for task in seed["tasks"] for name in task]
        alone = sweep(home, f"order{seed['seed']}", step=2, order=order, val_size=5).results["arms"]["a"]
        curves = (
            [trial["val_curve"] for trial in each["trials"]] for each in (own, alone["search"], arm["search"])
        )
        assert next(curves) == (expected := next(curves)) and next(curves) != expected
        assert seed["config"] == alone["best_config"]
        assert (
            load_model(home / "orders", seed=seed["seed"]).card["config"]["alpha"] == seed["config"]["alpha"]
        )


def test_equal_trials_are_run_once_and_more_seeds_only_add_searches(home):
    """A search sees both experiences, and six classes can be halved in only twenty ways."""
    trials = home / "many" / "arms" / "a" / "trials"
    sweep(home, "many", seeds=2, step=3, reorder=True)
    before = {path: path.stat().st_mtime_ns for path in trials.glob("*/manifest.json")}
    arm = sweep(home, "many", seeds=10, step=3, reorder=True).results["arms"]["a"]
    halves = {frozenset(seed["tasks"][0]) for seed in arm["seeds"]}
    assert len(list(trials.glob("*/manifest.json"))) == 3 * len(halves) < 30
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())


def test_a_folds_trials_lack_the_images_that_it_tests(home):
    from trainables.training.stream import Stream

    (plan,) = plans(write(home, "folds", folds=3), home / "cache")
    searches = search(plan, home / "folds")[0].searches
    assert len(searches) == 3
    for own, fold in zip(searches, plan.folds, strict=True):
        trained = Stream(own.stream, plan.arm.needs).task(1, 0, everything=True).train.ids
        assert len(trained) > 20 and set(trained.tolist()).isdisjoint(fold.tested)


def test_shots_limit_the_validation_images_too(home):
    run = sweep(home, "shots", seeds=2, step=2, shots=2, val_size=5)
    first, second = (run.outputs("a", seed, split="val") for seed in (0, 1))
    assert np.bincount(first["labels"]).tolist() == [5, 5, 2, 2, 2, 2]
    assert set(first["ids"]) != set(second["ids"])
    assert len(run.results["arms"]["a"]["search"]["others"]) == 1


def test_a_few_shot_arm_is_still_scored_on_all_validation_images(home):
    flags = {"out": home / "shots-val", "cache": home / "cache", "until": "final", "evaluate_on": "val"}
    run = sweep_here(write(home, "shots-val", step=2, shots=2, val_size=5), **flags)
    assert np.bincount(run.outputs("a")["labels"]).tolist() == [5] * 6


@pytest.mark.parametrize(("experiences", "seen"), [(1, 1), (2, 2), (3, 2), (6, 2)])
def test_a_continual_search_sees_at_least_two_tasks(home, experiences, seen):
    assert plans(write(home, "seen", experiences=experiences), home / "cache")[0].search_tasks == seen


@pytest.mark.parametrize(
    ("sizes", "scores", "chosen"),
    [
        ([5, 200, 500], [0.7, 0.7, 0.7], 200),
        ([5, 50, 500], [0.7, 0.7, 0.7], 500),
        ([5, 50, 500], [0.7, 0.7, 0.6], 50),
        ([5, 200], [0.1 + 0.2, 0.3], 200),
        ([5, 200], [0.71, 0.7], 5),
    ],
)
def test_a_tie_keeps_the_default_or_what_is_nearest_to_it(sizes, scores, chosen):
    trials = [({"size": size, "lr": 0.1}, score) for size, score in zip(sizes, scores, strict=True)]
    assert sizes[best_of(trials, {"size": 200, "lr": 0.1})] == chosen


def test_the_backbone_sees_the_sides_of_an_image_unless_it_is_told_to_crop(home):
    image = photograph(np.random.default_rng(5))
    (marked := image.copy()).paste("red", (0, 0, 4, 48))
    for name, backbone in (("whole", {}), ("cropped", {"backbone.crop": True})):
        run = sweep(home, name, {**RIDGE, **backbone})
        model = load_model(home / name)
        assert np.allclose(*model.logits([image, marked]), atol=1e-6) == bool(backbone)
        stored, saved = run.outputs("a")["logits"], model.logits(home / "photos")
        assert np.abs(stored[:, None] - saved).max(2).min(1).max() < 1e-3


def test_square_images_share_their_features_cropped_or_not(home):
    for file in shutil.copytree(home / "photos", home / "square").rglob("*.png"):
        Image.open(file).crop((0, 0, 48, 48)).save(file)

    def keys(path):
        experiment = write(home, "keys", path=path)
        return {
            plans(experiment, home / "cache", f"backbone.crop={crop}")[0].features.key
            for crop in ("true", "false")
        }

    assert (len(keys("square")), len(keys("photos"))) == (1, 2)


def test_a_saved_model_keeps_its_scale_of_greys_when_it_predicts_and_learns(home):
    rng = np.random.default_rng(0)
    for folder, names, brightest in (("floats", "ab", 300), ("dimmer", "c", 180)):
        for name, number in product(names, range(8)):
            greys = rng.uniform(150, brightest, (8, 8)).astype(np.float32)
            greys[0, :2] = 150, brightest
            save(Image.fromarray(greys), home / folder / name / f"{number}.tif")
    sweep(home, "greys", path="floats")
    deep, grey = Image.new("F", (8, 8), 210), Image.new("L", (8, 8), 102)
    for model in (first := load_model(home / "greys"), first.learn(home / "dimmer")):
        assert model.card["greys"] == [150, 300]
        assert np.allclose(*model.logits([deep, grey]), atol=1e-5)
