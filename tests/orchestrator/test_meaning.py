"""A sweep on KANDY-drawn classes whose concepts vary within a class, from its table of labels to `explain`."""

import re
from random import Random

import numpy as np
import pytest

from datagen.kandy.config import Config
from datagen.kandy.drawing import draw_png
from datagen.kandy.scene import Leaf, Node
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from orchestrator import UserError, load_model
from orchestrator.commands.explain_concepts import explain_image
from tests.tiny_text_models import tiny_pair
from tests.without_ray import sweep_here
from trainables.evaluation.outputs import read_snapshot

pytestmark = pytest.mark.slow

EXPERIMENT = """
data: {source: folder, path: photos, image_concepts: labels.csv, step: 2, reorder: true, val_size: 3}
backbone: {name: ./siglip, aligned: true, processor: true}
text: ./siglip
prompts: {classes: ["a {name}", "the {name}"]}
seeds: 1
arms:
  grounded: {method: grounded, k: 2, shrinkage: 0.01, seeds: 2}
  control: {method: grounded, k: 2, shrinkage: 0.01, concepts.shuffle: 0}
  code: {method: mc2-plus}
  zero-shot: {method: zero-shot}
"""
LOOK = Config(canvas_size=(64, 32), padding=0)
KINDS = [(colour, size) for colour in ("red", "green", "blue") for size in ("small", "large")]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A class is the colour and size of one object. The colour of the other varies."""
    home, rng, rows = tmp_path_factory.mktemp("meaning"), Random(0), ["file,concepts"]
    for colour, size in KINDS:
        (folder := home / "photos" / f"{size} {colour}").mkdir(parents=True)
        for index in range(30):
            other = ("yellow", "cyan")[index % 2]
            scene = Node("side_by_side", (Leaf("square", colour, size), Leaf("square", other, "large")))
            (folder / f"{index}.png").write_bytes(
                draw_png(scene, LOOK, rng, noisy_color=True, noisy_size=True)
            )
            rows.append(f"{folder.name}/{index}.png,colour: {colour};size: {size};other: {other}")
    (home / "labels.csv").write_text("\n".join(rows))
    (home / "mine.yaml").write_text(EXPERIMENT)
    tiny_pair(home / "siglip", "siglip")
    return home, sweep_here(home / "mine.yaml", out=home / "run", cache=home / "cache", quiet=True).results


def test_concepts_that_vary_within_a_class_tell_a_detector_from_a_code(sweep):
    home, results = sweep
    within = {
        name: arm["summary"].get("concept_auc_within", {}).get("mean")
        for name, arm in results["arms"].items()
    }
    assert within["grounded"] > 0.9 and within["code"] == pytest.approx(0.5, abs=0.1)
    result = Result(Folder(load_model(home / "run", "code").path.removesuffix("/model")))
    truth, logits = (
        read_snapshot(result, "truth")["scored"],
        read_snapshot(result, "after-0002")["scored"]["concepts"],
    )
    means = []
    for labels, scores in zip(truth["concept_labels"].T, logits.T, strict=True):
        pairs = [
            (scores[i] > scores[j]) + (scores[i] == scores[j]) / 2
            for i in np.flatnonzero(labels)
            for j in np.flatnonzero(labels == 0)
            if truth["labels"][i] == truth["labels"][j]
        ]
        means += [np.mean(pairs)] if pairs else []
    assert len(means) == 2 and within["code"] == pytest.approx(np.mean(means))


def test_seeds_have_their_own_orders_and_groups_are_corrected_together(sweep):
    arm = sweep[1]["arms"]["grounded"]
    first, second = arm["seeds"]
    assert arm["tasks"] == first["tasks"] != second["tasks"]
    assert first["metrics"]["last_accuracy"] == second["metrics"]["last_accuracy"]
    by_group = first["interventions"]["by_group"]
    assert by_group["counts"] == [0, 1, 2, 3] and by_group["curves"]["model"]["random"][-1] == 1
    assert first["random_floor"]["counts"] == [1, 2, 3, 5] and first["random_floor"]["accuracies"][-1] > 1 / 6


def test_the_report_puts_an_arm_beside_its_control(sweep):
    home, results = sweep
    assert [arm.get("shuffled_control") for arm in results["arms"].values()] == ["control", None, None, None]
    rows = [line.split(",")[:2] for line in (home / "run/tables/meaning.csv").read_text().splitlines()[1:]]
    assert rows == [["grounded", "its own"], ["grounded", "shuffled"], ["code", "its own"]]
    assert (home / "run/figures/sparsity.pdf").is_file()
    assert "No control for code" in (home / "run/report.html").read_text()


def test_explain_shows_the_few_concepts_that_add_up_to_the_logit(sweep, capsys):
    run, image = sweep[0] / "run", sweep[0] / "photos/large red/0.png"
    explain_image(str(run), image, "grounded", 0, "large red", [], 30, sweep[0] / "maps.png")
    text = capsys.readouterr().out
    shares = re.findall(r"([-+][0-9.]+)  (\w+: \w+|bias)$", text, re.MULTILINE)
    assert len(shares) == 3 and "2 of 7 concepts count for it" in text and "colour: red" in text
    assert sum(float(share) for share, _ in shares) == pytest.approx(
        float(re.search(r"logit (\S+);", text)[1]), abs=0.01
    )

    model = load_model(run, "grounded")
    why = model.explain(image, interventions={"Colour": "blue", "size: large": 1})
    assert why.output == "large blue"
    on = {state.name: state.on for state in why.concepts if state.intervened}
    assert on == {"colour: red": False, "colour: green": False, "colour: blue": True, "size: large": True}
    with pytest.raises(UserError, match="no value 'bleu'"):
        model.explain(image, interventions={"colour": "bleu"})


def test_the_card_counts_the_concepts_that_no_class_has(sweep):
    """As the table does. The mark is on one image of each class, and so in no list."""
    home, _ = sweep
    rows = (home / "labels.csv").read_text().splitlines()
    rare = [row + ";mark: odd" if number % 30 == 1 else row for number, row in enumerate(rows)]
    (home / "rare.csv").write_text("\n".join(rare))
    settings = {"data.image_concepts": str(home / "rare.csv"), "arms.code.method": "cbm", "epochs": 1}
    where = {"out": home / "rare", "cache": home / "cache", "until": "final", "quiet": True}
    arm = sweep_here(home / "mine.yaml", arms=["code"], overrides=settings, **where).results["arms"]["code"]
    assert arm["data_card"]["concepts"]["total"] == arm["summary"]["concepts_per_class"]["mean"] == 8


def test_leakage_and_the_area_under_the_interventions_are_reported_with_one_plot_of_all_arms(sweep):
    home, results = sweep
    for seed in results["arms"]["grounded"]["seeds"]:
        counts, curve = seed["interventions"]["counts"], seed["interventions"]["curves"]["model"]["random"]
        strips = [(counts[i + 1] - counts[i]) * (curve[i] + curve[i + 1]) / 2 for i in range(len(counts) - 1)]
        assert seed["metrics"]["intervention_auc"] == pytest.approx(sum(strips) / 7)
    impurity = {
        name: results["arms"][name]["summary"]["oracle_impurity"]["mean"] for name in ("grounded", "code")
    }
    untrained = results["arms"]["code"]["summary"]["oracle_impurity_untrained"]["mean"]
    assert 0 < impurity["grounded"] < min(impurity["code"], untrained)
    page = (home / "run/report.html").read_text()
    assert "intervention area" in page and "impurity" in page and "All arms" in page
