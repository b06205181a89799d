"""`grounded` and the tests of meaning, in a world whose concepts are known directions."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize, scale

from datagen.features.cache import npy_files, shard_result
from datagen.features.texts import write_texts
from datagen.protocol.source import SPLITS, Group, Sample
from datagen.storage.data_set import StoredData
from datagen.storage.folder import Folder
from datagen.storage.result import Result
from tests.streams import build_job
from tests.trainables.mc2.class_streams import trained
from trainables.evaluation.outputs import read_snapshot
from trainables.evaluation.scoring import score_run
from trainables.grounded.concepts import Detectors
from trainables.grounded.expansion import Expansion
from trainables.grounded.sums import LabelSums
from trainables.jobs.job import Resources
from trainables.jobs.run_job import run_job
from trainables.parts.selection import select_greedily
from trainables.training.stream_plan import GroupPlan, StreamPlan

WIDTH, MARKS = 32, 10


@dataclass
class Blank:
    size: int

    def read_group(self, index):
        return Group(Sample(split, b"-", index) for split in SPLITS for _ in range(self.size))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return made_up_world(Folder(tmp_path_factory.mktemp("world")), size=10, noise=0.25)


def made_up_world(folder, size, noise, classes=12, seed=0):
    """Each class is the sum of three marks, with `size` images a split. A phrase is its mark, with noise."""
    rng = np.random.default_rng(seed)
    marks, data, groups = (
        np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0][:MARKS],
        StoredData(folder / "data"),
        [],
    )
    for index, own in enumerate(rng.permutation(list(combinations(range(MARKS), 3)))[:classes]):
        data.write_group(Blank(size), index)
        for shard in data.shards(index):
            pooled = marks[own].sum(0) + rng.normal(0, noise, (1, shard.rows, WIDTH))
            shard_result(folder / "features", shard).write(
                npy_files({"pooled": pooled.astype(np.float32)}), {}
            )
        groups.append(GroupPlan(f"class {index}", tuple(data.shards(index)), tuple(f"mark {m}" for m in own)))
    names = [f"mark {mark}" for mark in range(MARKS)] + [group.name for group in groups]
    vectors = np.concatenate([marks + rng.normal(0, 0.05, marks.shape), rng.normal(size=(classes, WIDTH))])
    write_texts(folder / "text", names, vectors)
    shapes = dict.fromkeys(("pooled", "text"), ((WIDTH,), "float32"))
    tasks = tuple(
        tuple(groups[start:end]) for start, end in pairwise([0, 3, classes - 6, classes - 2, classes])
    )
    return StreamPlan("classes", data.folder, folder / "features", shapes, tasks, text=folder / "text")


def by_name(method, stream, inputs):
    """Class weights, class logits and concept logits, each in the order of their names."""
    vocabulary, prediction = stream.vocabulary(stream.plan.steps - 1), method.predict(inputs)
    classes, concepts = np.argsort(vocabulary.outputs), np.argsort(vocabulary.concepts)
    return (
        method.class_weights()[classes][:, concepts],
        prediction.logits[:, classes],
        prediction.concepts[:, concepts],
    )


@pytest.mark.parametrize("config", [{"k": 2}, {"k": None, "by_class": 0.5}, {"units": 20, "pairs": 8}])
def test_any_order_of_experiences_gives_the_model_of_training_on_all_at_once(world, config):
    joint, stream = trained(replace(world, joint=True), "grounded", config)
    inputs, groups = stream.held_out("test").inputs(), [group for task in world.tasks for group in task]
    for tasks in (
        world.tasks,
        world.tasks[::-1],
        tuple((groups[i],) for i in (5, 0, 11, 3, 8, 1, 9, 2, 7, 10, 4, 6)),
    ):
        found = by_name(*trained(replace(world, tasks=tasks), "grounded", config), inputs)
        for ours, expected in zip(found, by_name(joint, stream, inputs), strict=True):
            assert torch.allclose(ours, expected, atol=5e-3, rtol=1e-3)


def test_a_class_is_decided_by_at_most_k_of_its_own_concepts_whose_shares_add_up(world):
    method, stream = trained(world, "grounded", {"k": 2})
    weights, inputs = method.class_weights(), stream.held_out("test").inputs()
    assert weights.min() == 0 and (weights > 0).sum(1).max() == 2
    assert not weights[stream.vocabulary(3).table == 0].any()
    chosen = torch.full((120, MARKS), torch.nan).index_fill(1, weights[4].argmax(), 0)
    for interventions in (None, chosen):
        shares = method.concept_shares(inputs, 4, interventions).sum(1)
        assert torch.allclose(
            shares + method.bias[4], method.predict(inputs, interventions).logits[:, 4], atol=1e-4
        )
    assert (method.predict(inputs).logits.argmax(1) == 4).any()
    assert not (method.predict(inputs, chosen).logits.argmax(1) == 4).any()


def test_a_concept_is_its_phrase_plus_a_ridge_fit_to_what_the_phrase_misses(world):
    method, stream = trained(world, "grounded", {"shrinkage": 2})
    train, vocabulary = stream.task(3, 0, everything=True).train, stream.vocabulary(3)

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    features, text = unit(train.inputs()["pooled"].double().numpy()), unit(vocabulary.concept_text.numpy())
    phrases, labels = unit(text - text.mean(0)), vocabulary.table.numpy()[train.labels]
    said = (features - features.mean(0)) @ phrases.T
    trust = (said * labels).sum() / (said * said).sum()
    correction = Ridge(2 * features.var(0).mean() * len(train)).fit(features, labels - trust * said).coef_
    assert np.allclose(
        unit(method.detectors.directions.numpy()), unit(trust * phrases + correction), atol=1e-4
    )


def test_by_phrase_mixes_the_standardised_scores_of_that_fit_and_of_the_phrase(world):
    (fitted, stream), (mixed, _) = (trained(world, "grounded", {"by_phrase": share}) for share in (0, 0.25))
    inputs = stream.task(3, 0, everything=True).train.inputs()
    text = scale(normalize(stream.vocabulary(3).concept_text), with_std=False)
    by_fit, by_mix = (scale(method.predict(inputs).concepts.double()) for method in (fitted, mixed))
    by_phrase = scale(normalize(inputs["pooled"].double()) @ text.T)
    assert np.allclose(by_mix, scale(0.75 * by_fit + 0.25 * by_phrase), atol=1e-3)


def test_by_class_recognises_the_class_by_a_shrunk_linear_discriminant(world):
    method, stream = trained(world, "grounded", {"by_class": 0.5, "class_shrinkage": 0.2})
    train = stream.task(3, 0, everything=True).train
    features = normalize(train.inputs()["pooled"].double())
    means = np.stack([features[train.labels == label].mean(0) for label in range(12)])
    within = np.cov((features - means[train.labels]).T, bias=True) + 0.2 * features.var(0).mean() * np.eye(
        WIDTH
    )
    wanted = np.linalg.solve(within, (means - features.mean(0)).T).T
    assert np.allclose(method.detectors.class_directions, 0.3 * wanted, atol=1e-3)


def test_selection_is_forward_least_squares_with_positive_steps():
    rng = np.random.default_rng(1)
    inputs, outputs, allowed = rng.normal(size=(40, 9)), rng.normal(size=(40, 5)), rng.random((5, 9)) < 0.7
    order, found = select_greedily(
        *map(torch.from_numpy, (inputs.T @ inputs, outputs.T @ inputs, allowed)), 6
    )
    for output in range(5):
        chosen = []
        while len(chosen) < 6:
            free = [c for c in np.flatnonzero(allowed[output]) if c not in chosen]
            fits = {c: np.linalg.lstsq(inputs[:, [*chosen, c]], outputs[:, output]) for c in free}
            if not (misses := {c: fit[1][0] for c, fit in fits.items() if fit[0][-1] > 0}):
                break
            chosen.append(min(misses, key=misses.get))
        assert order[output][found[output]].tolist() == chosen


def scored(plan, folder, method, config=None):
    job = build_job(plan, folder, method, config, scored_on="test", illustrated=False)
    run_job(job, Resources())
    return score_run(Result(job.folder)).scores.as_json(), Result(job.folder)


def with_and_without_meaning(world, folder):
    """The scores of `grounded` with the true lists, and with each class given another's."""
    groups = [group for task in world.tasks for group in task]
    others = iter(replace(group, concepts=groups[i - 5].concepts) for i, group in enumerate(groups))
    shuffled = replace(world, tasks=tuple(tuple(next(others) for _ in task) for task in world.tasks))
    return scored(world, folder / "a", "grounded")[0], scored(shuffled, folder / "b", "grounded")[0]


@pytest.mark.parametrize("seed", range(3))
def test_learned_classes_are_told_apart_by_a_mere_code(tmp_path, seed):
    world = made_up_world(Folder(tmp_path), size=30, noise=0.15, seed=seed)
    ours, control = with_and_without_meaning(world, tmp_path)
    assert min(ours["metrics"]["last_accuracy"], control["metrics"]["last_accuracy"]) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_unlearned_classes_tell_meaning_from_a_code(tmp_path, seed):
    """The 24 classes that are learned first show each mark in many combinations. Six would not."""
    world = made_up_world(Folder(tmp_path), size=20, noise=0.2, classes=30, seed=seed)
    ours, control = with_and_without_meaning(world, tmp_path)
    assert ours["described_classes"] == 6 and 2 < ours["metrics"]["concepts_per_class"] <= 3
    assert ours["metrics"]["described_accuracy"] > 0.8 and control["metrics"]["described_accuracy"] < 0.35
    assert ours["metrics"]["concept_auc_unseen"] > 0.9 and control["metrics"]["concept_auc_unseen"] < 0.7


def test_the_metrics_by_a_second_route(world, tmp_path):
    scores, result = scored(world, tmp_path, "mc2-plus", {"concept_map": "linear", "shrinkage": 0.001})
    truth, so_far = read_snapshot(result, "truth"), []
    for step in range(4):
        right = (
            read_snapshot(result, f"after-000{step}")["scored"]["predictions"] == truth["scored"]["labels"]
        )
        so_far.append(right[truth["scored"]["tasks"] <= step].mean())
    assert (
        scores["metrics"]["last_accuracy"] == pytest.approx(so_far[-1]) != scores["metrics"]["avg_accuracy"]
    )
    assert scores["metrics"]["avg_incremental_accuracy"] == pytest.approx(np.mean(so_far))
    assert scores["metrics"]["concepts_per_class"] == 3

    half, stream = trained(
        replace(world, tasks=world.tasks[:2]), "mc2-plus", {"concept_map": "linear", "shrinkage": 0.001}
    )
    seen = half.predict(stream.held_out("val").inputs()).concepts.numpy()
    coming = truth["scored"]["tasks"] > 1
    logits = read_snapshot(result, "after-0001")["scored"]["concepts"][coming].astype(float)
    lists = truth["classes"]["concepts"][6:, : logits.shape[1]]
    lists = lists - lists.mean(0)
    usual, found = ((each - seen.mean(0)) / seen.std(0) @ lists.T for each in (seen, logits))
    guesses = (found / usual.std(0)).argmax(1) + 6
    assert scores["metrics"]["described_accuracy"] == pytest.approx(
        (guesses == truth["scored"]["labels"][coming]).mean()
    )
    areas = [
        roc_auc_score(c, s)
        for c, s in zip(
            truth["classes"]["concepts"][truth["scored"]["labels"]][coming].T, logits.T, strict=False
        )
        if 0 < c.mean() < 1
    ]
    assert scores["curves"]["concept_auc_unseen"][1] == pytest.approx(np.mean(areas))


def test_the_expansion_tells_a_class_that_no_direction_does():
    """One class lies at both ends of the first axis, and the other at both ends of the second."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    points = np.eye(8)[labels] * rng.choice([-1, 1], (400, 1)) + rng.normal(0, 0.1, (400, 8))
    pooled, classes = torch.from_numpy(points).float(), torch.from_numpy(labels)

    def accuracy(units):
        expansion, detectors = Expansion(8, units), Detectors(0, 0, None, units)
        sums, text = LabelSums(expansion.width), torch.eye(8)[:2]
        sums.make_room(2, 2)
        sums.add_labelled(expansion(pooled[:200]), classes[:200], torch.eye(2)[classes[:200]])
        detectors.start(text, 2)
        detectors.fit(sums, text, 0.1)
        return (detectors(expansion(pooled[200:])).argmax(1) == classes[200:]).float().mean()

    assert accuracy(0) < 0.65 and accuracy(30) > 0.98
