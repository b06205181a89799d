"""How large an arm's model gets, found by building one under a limit."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from datagen.common.errors import UserError
from datagen.concepts.answers import MAX_CONCEPTS
from orchestrator.experiment.dotted import nest
from orchestrator.experiment.space import Choices
from orchestrator.plan.arm import ArmPlan
from trainables.jobs.registry import build_method
from trainables.method import Vocabulary
from trainables.training.stream_plan import GroupPlan, concept_table

MAX_BYTES = 8 * 10**9
"""Of a model's weights and buffers. Training needs about four times as much."""
_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.eye, torch.rand, torch.randn}


class _TooLargeError(Exception):
    pass


class _Limit(TorchFunctionMode):
    """Works out the size of each new tensor before it takes any memory."""

    total = 0

    def __torch_function__(
        self, func: Callable[..., Any], _: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in _FACTORIES:
            shape = (
                args[0] if args and isinstance(args[0], Sequence) else args or (kwargs or {}).get("size", ())
            )
            numbers = math.prod(shape) if func is not torch.eye else args[0] * args[-1]
            self.total += numbers * ((kwargs or {}).get("dtype") or torch.float32).itemsize
            if self.total > MAX_BYTES:
                raise _TooLargeError
        return func(*args, **(kwargs or {}))


def model_bytes(plan: ArmPlan) -> int:
    """With every class and concept, at the search's largest whole numbers. It also shows a broken constructor."""
    shapes, most = {kind: shape for kind, (shape, _) in plan.shapes.items()}, 0
    for config in _largest_configs(plan):
        try:
            with _Limit():
                vocabulary = _whole_vocabulary(plan)
                method = build_method(plan.arm.spec.method, nest(config), shapes, seed=0)
                method.grow(vocabulary)
        except _TooLargeError:
            sizes = {key: value for key, value in config.items() if type(value) is int}
            largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
            keys = ", ".join(f"`{key}` ({sizes[key]:,})" for key in largest) or "its size"
            raise UserError(
                f"The model of the arm {plan.arm.name} would take more than the limit of {MAX_BYTES // 10**9} GB. "
                f"Lower one of {keys}; or give it fewer classes, concepts or features."
            ) from None
        most = max(most, sum(tensor.nbytes for tensor in method.state_dict().values()))
    return most


def _largest_configs(plan: ArmPlan) -> Iterator[dict[str, Any]]:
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
    groups = [GroupPlan(name, (), tuple(lists[name])) for name in outputs]
    concepts = tuple(dict.fromkeys([*source.upfront, *(each for own in groups for each in own.concepts)]))
    table = torch.from_numpy(concept_table(groups, concepts)).float()
    concept_text = torch.randn(len(concepts), width) if width else None
    return Vocabulary(plan.data.scenario.kind, outputs, concepts, table, class_text, concept_text)
