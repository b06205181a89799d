"""How large an arm's model and its outputs get. One that cannot fit is refused."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from rich.filesize import decimal
from torch import Tensor

from datagen.common.errors import UserError
from datagen.common.records import Config
from datagen.concepts.answers import MAX_CONCEPTS
from orchestrator.engine.cluster.capacity import ray_is_running
from orchestrator.experiment.dotted import nest
from orchestrator.experiment.space import Choices
from orchestrator.plan.arm import ArmPlan
from orchestrator.plan.counting import split_sizes
from orchestrator.plan.memory_limit import memory_limit
from orchestrator.plan.trial_build import TooLargeError, built_within
from trainables.method import Method
from trainables.registry import build_method
from trainables.task import Vocabulary

MAX_BYTES = 8 * 10**9
"""Of a model's weights and buffers."""
_MOMENTS = 2
"""Adam keeps so many numbers for each weight."""


@dataclass(frozen=True)
class Widths:
    """The numbers in each part of one image's prediction."""

    logits: int
    concepts: int
    embeddings: int = 0
    extras: int = 0


@dataclass(frozen=True)
class ModelSize:
    """With every class and concept. All but `exemplars` and `widths` are bytes."""

    state: int
    """What it carries from one task to the next."""
    vocabulary: int
    exemplars: int
    widths: Widths


def model_size(plan: ArmPlan) -> ModelSize:
    """At the search's largest whole numbers. It also shows a broken constructor."""
    return max((_size(plan, config) for config in _largest_configs(plan)), key=lambda size: size.state)


def _size(plan: ArmPlan, config: Config) -> ModelSize:
    memory = None if ray_is_running() else memory_limit()  # A cluster's nodes have their own.
    most = min(MAX_BYTES, memory // 2) if memory else MAX_BYTES
    try:
        method, vocabulary = built_within(partial(_build, plan, config), most)
    except TooLargeError:
        raise _refusal(plan, config, f"more than the limit of {most / 1e9:.3g} GB") from None
    weights = sum(each.nbytes for each in method.parameters())
    whole = weights + sum(each.nbytes for each in method.buffers())
    if whole > MAX_BYTES:
        raise _refusal(plan, config, f"{decimal(whole)}, more than the limit of {MAX_BYTES // 10**9} GB")
    state = sum(tensor.nbytes for tensor in method.state_dict().values())
    learned = method.bytes_learned(split_sizes(plan)["train"])
    state, whole = state + learned, whole + learned
    has_gradients_here = method.trains_by_gradient(method.config) and not plan.resources.gpus
    needed = whole + max(state, (1 + _MOMENTS) * weights * has_gradients_here)  # Saving makes a copy.
    if memory and needed > memory:
        raise _refusal(plan, config, f"{decimal(needed)} to train, and this machine allows {decimal(memory)}")
    known = (vocabulary.table, vocabulary.class_text, vocabulary.concept_text)
    return ModelSize(
        state=state,
        vocabulary=sum(tensor.nbytes for tensor in known if tensor is not None),
        exemplars=_budget(config, len(vocabulary.outputs)),
        widths=_widths(plan, method, vocabulary),
    )


def _build(plan: ArmPlan, config: Config) -> tuple[Method, Vocabulary]:
    shapes, vocabulary = {kind: shape for kind, (shape, _) in plan.shapes.items()}, _whole_vocabulary(plan)
    method = build_method(plan.arm.spec.method, nest(config), shapes, seed=0)
    method.grow(vocabulary)
    return method, vocabulary


def _refusal(plan: ArmPlan, config: Config, amount: str) -> UserError:
    sizes = {key: value for key, value in config.items() if type(value) is int}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
    keys = ", ".join(f"`{key}` ({sizes[key]:,})" for key in largest) or "its size"
    return UserError(
        f"The model of the arm {plan.arm.name} would take {amount}. "
        f"Lower one of {keys}; or give it fewer classes, concepts or features."
    )


def _budget(config: Config, outputs: int) -> int:
    """The most exemplars, by the usual keys of a replay buffer."""
    for key, times in (("buffer.total", 1), ("buffer.size", 1), ("buffer.per_class", outputs)):
        if type(count := config.get(key)) is int:
            return count * times
    return 0


def _widths(plan: ArmPlan, method: Method, vocabulary: Vocabulary) -> Widths:
    """From a prediction for one blank image. A model that cannot give one goes by its vocabulary."""
    is_empty = any(tensor.is_meta for tensor in (*method.parameters(), *method.buffers()))
    try:
        with torch.no_grad(), torch.device("meta" if is_empty else "cpu"):
            blank = {kind: torch.zeros(1, *shape) for kind, (shape, _) in plan.shapes.items()}
            said = method.eval().predict(blank)
        extras = sum(map(_numbers, said.extras.values()))
        return Widths(_numbers(said.logits), _numbers(said.concepts), _numbers(said.embeddings), extras)
    except Exception:  # A fault that real images meet too shows in the first trial, with its place.
        return Widths(len(vocabulary.outputs), len(vocabulary.concepts))


def _numbers(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.numel()


def _largest_configs(plan: ArmPlan) -> Iterator[Config]:
    arm, largest = plan.arm, {}
    for key, axis in arm.space.axes.items():
        if not isinstance(axis, Choices):
            if axis.whole:
                largest[key] = int(axis.high)
        elif numbers := [value for value in axis.values if type(value) is int]:
            largest[key] = max(numbers)
    if not arm.problem_with({**arm.defaults, **largest}):
        yield {**arm.defaults, **largest}
    else:
        each = ({**arm.defaults, key: value} for key, value in largest.items())
        yield from (config for config in (arm.defaults, *each) if not arm.problem_with(config))


def _whole_vocabulary(plan: ArmPlan) -> Vocabulary:
    """Of the right sizes, with random content. A language model is expected to give one answer's worth a class."""
    description, source = plan.data.description, plan.concepts
    outputs, width = tuple(dict.fromkeys(description.groups)), plan.shapes["text"][0][0] if plan.text else 0
    class_text = torch.randn(len(outputs), width) if width else None
    if not (source and plan.data.scenario.outputs_grow):
        return Vocabulary(plan.data.scenario.kind, outputs, class_text=class_text)
    guessed = {name: [f"{name} {number}" for number in range(MAX_CONCEPTS)] for name in outputs}
    lists = known.by_class if (known := source.known) else guessed
    concepts = tuple(dict.fromkeys([*source.upfront, *(each for name in outputs for each in lists[name])]))
    table, column = torch.zeros(len(outputs), len(concepts)), {name: at for at, name in enumerate(concepts)}
    for row, name in enumerate(() if table.is_meta else outputs):
        table[row, [column[each] for each in lists[name]]] = 1
    concept_text = torch.randn(len(concepts), width) if width else None
    return Vocabulary(plan.data.scenario.kind, outputs, concepts, table, class_text, concept_text)
