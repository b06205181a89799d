"""Why a model gave an output: each concept's state and share."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from trainables.abilities import SplitsLogits, class_weights
from trainables.samples import Inputs
from trainables.saved_model.loading import SavedModel
from trainables.training.scenarios import SCENARIOS


@dataclass(frozen=True)
class ConceptState:
    """One concept on one image."""

    name: str
    probability: float
    """The model's own, before any intervention."""
    on: bool
    intervened: bool
    share: float | None
    """Its term of the explained logit; None for a method that cannot split its logit."""
    likeness: str = ""
    """For a discovered concept, the true one that it was most like on validation data."""
    weight: float | None = None
    """Its weight for the explained output; None for a method that has no such weights."""


@dataclass(frozen=True)
class Explanation:
    """Why a model gave one output: the best class, or the answer to one binary task."""

    output: str
    """The name of the explained class or task."""
    probability: float
    logit: float
    bias: float | None
    """The part of the logit that is no concept's share."""
    concepts: list[ConceptState]
    probabilities: dict[str, float]
    """Of every class, or of a yes to every task."""
    probe_probabilities: dict[str, float] | None = None
    """Of every class, by MC²'s linear layer on its concept neurons."""


def explanation_of(
    saved: SavedModel,
    outputs: Sequence[str],
    concepts: Sequence[str],
    inputs: Inputs,
    output: int | None,
    chosen: Tensor | None,
) -> Explanation:
    """For the `inputs` of one image. `chosen` are its interventions."""
    method, scenario = saved.method, SCENARIOS[saved.card.kind]

    def by_name(probabilities: Tensor) -> dict[str, float]:
        return dict(zip(distinct(outputs), probabilities[0].tolist(), strict=True))

    prediction = method.predict(inputs, chosen)
    calibrated = saved.probabilities(prediction.logits)
    index = scenario.explained(prediction.logits[0]) if output is None else output
    logit = prediction.logits[0, index].item()
    probe = prediction.extras.get("taught_probe", prediction.extras.get("probe"))
    if saved.card.lacked_old_images:
        probe = None
    shares = (
        method.concept_shares(inputs, index, chosen)
        if concepts and isinstance(method, SplitsLogits)
        else None
    )
    weights = class_weights(method)
    likeness = saved.card.concept_likeness or [""] * len(concepts)
    states, each_probability = (
        [],
        [] if prediction.concepts is None else prediction.concepts[0].sigmoid().tolist(),
    )
    for column, (name, probability) in enumerate(zip(concepts, each_probability, strict=False)):
        set_to = _number(chosen, 0, column)
        is_set = set_to in (0, 1)
        on = set_to == 1 if is_set else probability >= 0.5
        share, weight = _number(shares, 0, column), _number(weights, index, column)
        states.append(ConceptState(name, probability, on, is_set, share, likeness[column], weight))
    return Explanation(
        output=outputs[index],
        probability=calibrated[0, index].item(),
        logit=logit,
        bias=None if shares is None else logit - shares.sum().item(),
        concepts=states,
        probabilities=by_name(calibrated),
        probe_probabilities=None if probe is None else by_name(scenario.probabilities(probe)),
    )


def _number(table: Tensor | None, row: int, column: int) -> float | None:
    return None if table is None else table[row, column].item()


def distinct(names: Sequence[str]) -> list[str]:
    """Two tasks may have one name, so a repeat gets its index."""
    return [name if name not in names[:at] else f"{name} ({at})" for at, name in enumerate(names)]
