"""What a method offers so that several of its runs can take their steps in one pass."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from trainables.samples import Inputs, Samples, upload
from trainables.task import Phase, Step


@dataclass(frozen=True, kw_only=True)
class StackablePhase(Phase):
    """A phase whose loss is given in parts: on the host for each run, and on the device for them all.

    One run's functions are mapped over the stack. So they draw no random numbers, and all that differs between runs
    of one `form` is in the method's parameters and buffers, in `constants`, or in what `annotate` gives.
    """

    loss: Callable[[Step], Mapping[str, Tensor]] = field(init=False)
    """The same parts, for a run that is in no stack."""
    form: Hashable
    constants: Mapping[str, Tensor]
    """Their first dimension may differ between runs. The shorter ones are padded."""
    draw: Callable[[np.random.Generator], Iterable[Samples]]
    """`batches`, without `refresh`."""
    annotate: Callable[[Samples, np.random.Generator], tuple[np.ndarray, Hashable]]
    """Whole numbers [k, n] about a batch, and anything about its layout that `terms` must know."""
    forward: Callable[[Inputs, Step | None], Sequence[Tensor]]
    """The model's outputs, each [n, ...]. In a stack there is no `Step`."""
    terms: Callable[[Sequence[Tensor], Tensor, Any, Mapping[str, Tensor]], Mapping[str, Tensor]]
    """The loss's named terms, from the outputs, both results of `annotate`, and the constants."""
    refresh: tuple[str, Samples, Callable[[Inputs], Tensor]] | None = None
    """A buffer that each epoch starts by computing again, from the inputs of some samples."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "loss", self._loss_of_one_run)

    def _loss_of_one_run(self, step: Step) -> Mapping[str, Tensor]:
        outputs = [step.gather(output) for output in self.forward(step.inputs, step)]
        annotations, layout = self.annotate(step.samples, step.rng)
        return self.terms(outputs, upload(annotations, outputs[0].device), layout, self.constants)
