"""How many numbers a model predicts with, and how many of them it has learned."""

from typing import TYPE_CHECKING

from torch import Tensor

from trainables.evaluation.run_record import ParameterCounts
from trainables.method import Method

if TYPE_CHECKING:
    from datagen.features.backbones.tuning import Tail


def count_parameters(method: Method, untrained: Method, tail: "Tail | None") -> ParameterCounts:
    """Buffers count too, since a closed form keeps its weights in them. `untrained` has the same seed."""
    now, before = _for_predicting(method), _for_predicting(untrained)
    changed = [each for name, each in now.items() if name not in before or not each.equal(before[name])]
    tuned = sum(each.numel() for each in tail.tuned.values()) if tail else 0
    return ParameterCounts(
        trained=sum(each.numel() for each in changed) + tuned,
        added=sum(each.numel() for each in now.values()) + (tuned if tail and tail.spec.adapter else 0),
    )


def _for_predicting(method: Method) -> dict[str, Tensor]:
    left_out = tuple(
        f"{path}.{name}.".lstrip(".")
        for path, module in method.named_modules()
        for name in getattr(module, "only_for_learning", ())
    )
    state = method.state_dict().items()
    return {
        name: each for name, each in state if each.is_floating_point() and not f"{name}.".startswith(left_out)
    }
