import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch.nn.functional import cosine_similarity, cross_entropy, normalize, softplus

from tests.trainables.mc2.class_streams import SMALL_MC2, named_stream, trained, untrained
from trainables.mc2.config import MC2Config, Probe
from trainables.mc2.pass_through import orthogonal
from trainables.mc2.probe import LinearProbe
from trainables.parts.corrections import ConceptLevels, ConceptMeans
from trainables.parts.disk_rows import DiskRows
from trainables.training.loop import backpropagate
from trainables.training.worker_group import WorkerGroup

BRIEF = {**SMALL_MC2, "attention": "linear", "epochs": 1}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return named_stream(tmp_path_factory.mktemp("classes"), sizes=(8, 4, 4))


@pytest.fixture(scope="module")
def model(classes):
    return trained(classes, "mc2", {**BRIEF, "interventions": "calibrated", "probe": {"corrected": True}})


def test_the_parameter_count_never_changes(classes):
    def count(method):
        return sum(parameter.numel() for parameter in method.parameters())

    counts = []
    analysed, _ = trained(classes, "mc2", BRIEF, lambda method: counts.append(count(method)))
    assert [*counts, count(analysed)] == [count(untrained(classes, "mc2", BRIEF)[0])] * 4


@pytest.mark.parametrize("centre", [True, False])
def test_text_is_centred_on_the_first_experience(classes, centre):
    method, stream = trained(classes, "mc2", {**BRIEF, "centre_text": centre})
    first = stream.vocabulary(0)
    expected = torch.stack([first.class_text.mean(0), first.concept_text.mean(0)])
    assert torch.equal(method.text_means, expected * centre)


@pytest.mark.parametrize(("replay", "reduction"), [(True, "mean"), (False, "mean"), (True, "sum")])
def test_the_loss_is_that_of_section_3(classes, replay, reduction):
    config = {"replay": {"concepts": replay}, "class_logit": reduction, "loss": {"reduction": reduction}}
    method, stream = untrained(classes, "mc2", {**BRIEF, **config, "centre_text": False})
    known, rng, reduce = stream.vocabulary(1), np.random.default_rng(0), getattr(torch, reduction)
    method.grow(known)
    method.end_task(stream.task(0, 0))
    (phase,) = method.begin_task(stream.task(1, 0))
    batch = next(iter(phase.batches(rng)))
    assert batch.tasks.tolist() == [1] * 8 + [0] * 8

    embeddings, labels = method.embed(batch.inputs()), torch.from_numpy(batch.labels)
    logits = reduce(embeddings @ method.text_adapter(known.class_text).T, 1)
    concepts = [  # Two of the six concepts are active.
        4 / 6 * reduce(softplus(-neurons[on])) + 2 / 6 * reduce(softplus(neurons[~on]))
        for neurons, on in zip(method.neuron(embeddings)[..., 0], known.table[labels].bool(), strict=True)
    ]
    cosine = cosine_similarity(method.grounding(embeddings), known.concept_text, dim=2).mean()
    expected = (
        cross_entropy(logits, labels) + 5 * torch.stack(concepts[: 16 if replay else 8]).mean() - 10 * cosine
    )
    loss = backpropagate(phase, list(phase.parameters), batch, rng, WorkerGroup())
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)


def test_it_stops_from_the_given_epoch_when_validation_no_longer_improves(classes):
    method, stream = untrained(classes, "mc2", {**BRIEF, "stop_after": 3})
    method.grow(stream.vocabulary(0))
    (phase,) = method.begin_task(stream.task(0, 0))
    assert [phase.stop(epochs) for epochs in (1, 2, 3)] == [False, False, True]


def test_a_plain_intervention_moves_a_concept_to_its_mean(classes):
    method, stream = trained(classes, "mc2", {**BRIEF, "interventions": "mean"})
    train, inputs = stream.task(2, 0, everything=True).train, stream.held_out("val")[:2].inputs()
    even, interventions = stream.vocabulary(2).concepts.index("even"), torch.full((2, 8), torch.nan)
    interventions[:, even] = torch.tensor([1.0, 0.0])
    shares = method.concept_shares(train.inputs(), 0)[:, even]
    expected = torch.stack([shares[train.labels % 2 == 0].mean(), shares[train.labels % 2 == 1].mean()])
    assert torch.allclose(method.concept_shares(inputs, 0, interventions)[:, even], expected, atol=1e-5)


def test_with_all_of_a_classs_concepts_set_the_logits_are_its_images_mean(model):
    method, stream = model
    train = stream.task(2, 0, everything=True).train
    logits = method.predict(train.inputs()).logits
    expected = torch.stack([logits[train.labels == label].mean(0) for label in range(6)])
    corrected = method.predict(train[:6].inputs(), stream.vocabulary(2).table).logits
    assert torch.allclose(corrected, expected, atol=1e-3)


def test_the_encoder_runs_once_for_many_interventions(model):
    (method, stream), calls = model, []
    method.encoder.register_forward_hook(lambda *_: calls.append(1))
    inputs = stream.held_out("val")[:2].inputs()
    predict = method.predictor(inputs)
    settings = (None, torch.ones(2, 8), torch.zeros(2, 8))
    shared = [predict(setting) for setting in settings]
    assert calls == [1]
    for prediction, setting in zip(shared, settings, strict=True):
        alone = method.predict(inputs, setting)
        torch.testing.assert_close((prediction.logits, prediction.extras), (alone.logits, alone.extras))
    assert not torch.allclose(shared[1].extras["probe"], shared[2].extras["probe"])
    assert method.attention_maps(inputs).shape == (2, 8, 4)


def test_a_state_never_seen_gets_the_other_states_mean():
    means, labels = ConceptMeans(), torch.tensor([[1.0, 0, 1], [0, 0, 1]])
    means.fit(zip(torch.tensor([[1.0, 2, 3], [5, 6, 7]])[..., None].split(1), labels.split(1), strict=True))
    assert (means.active.T.tolist(), means.inactive.T.tolist()) == ([[1, 4, 5]], [[5, 4, 5]])


def test_the_levels_of_a_rare_concept_keep_its_mean_and_variance():
    # The first column has the mean 1 and the variance 4, as do the scores 5, 0, 0, 0, 0. The others never change.
    scores = torch.tensor([[2.0, 4, 1, 0, -2], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5]]).T
    labels, levels = torch.tensor([[1.0, 0, 0, 0, 0], [0] * 5, [1] * 5]).T, ConceptLevels()
    levels.fit(zip(scores.split(2), labels.split(2), strict=True))
    assert levels.active.tolist() == pytest.approx([5, 3, 3])
    assert levels.inactive.tolist() == pytest.approx([0, 3, 3], abs=1e-6)


def test_only_the_taught_probe_can_be_corrected_when_the_class_leaks_through_other_neurons():
    labels, table = np.arange(400) % 4, torch.eye(4, 8)
    neurons = DiskRows(400, 8, torch.device("cpu"))
    neurons.append(torch.cat([torch.zeros(400, 4), torch.eye(4)[labels]], dim=1))
    for correct, expected in ((None, 0.25), (lambda _, rows: table[labels[rows]], 1)):
        probe = LinearProbe()
        probe.fit(neurons, labels, 4, Probe(epochs=10, lr=0.05), np.random.default_rng(0), correct)
        assert probe(neurons[:4]).argmax(1).tolist() == [0, 1, 2, 3]
        assert (probe(table).argmax(1) == torch.arange(4)).float().mean() == expected


def test_heads_must_divide_the_width():
    with pytest.raises(ValidationError, match="must divide `width`"):
        MC2Config(width=128)


def test_drawn_samples_have_the_whitened_statistics_of_every_class_so_far(classes):
    config = {**BRIEF, "pass_through": True, "shrinkage": 0.5, "replay": {"drawn": 8}}
    method, stream = trained(classes, "mc2", config)
    train = stream.task(2, 0, everything=True).train
    features = train.inputs()["pooled"].double().numpy()
    means = np.array([features[train.labels == label].mean(0) for label in range(6)])
    within = np.cov((features - means[train.labels]).T, ddof=0)
    precision = np.linalg.inv(within + 0.5 * within.diagonal().mean() * np.eye(len(within)))
    drawn, labels = method.pass_through.drawn(24_000, np.random.default_rng(0))
    gap = (drawn[labels == 0].mean(0) - drawn[labels == 5].mean(0)).norm().item()
    assert gap == pytest.approx(((means[0] - means[5]) @ precision @ (means[0] - means[5])) ** 0.5, rel=0.03)
    assert drawn[labels == 3].std(0).mean().item() == pytest.approx(1, abs=0.02)
    fresh = untrained(classes, "mc2", config)[0]
    assert sum(map(torch.numel, method.parameters())) == sum(map(torch.numel, fresh.parameters()))
    with pytest.raises(ValidationError, match="needs `pass_through"):
        MC2Config(replay={"drawn": 8})


def test_nearly_parallel_texts_become_orthogonal_and_stay_nearest_their_own():
    texts = torch.tensor([[1.0, 0.5, 0], [1, 0, 0.5]])
    turned = normalize(orthogonal(texts), dim=1)
    assert abs(turned[0] @ turned[1]) < 0.03 and (turned @ texts.T).argmax(1).tolist() == [0, 1]
