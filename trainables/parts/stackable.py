"""What a method offers so that several of its runs can take their steps in one pass."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from trainables.method import Phase
from trainables.samples import Inputs, Samples


@dataclass(frozen=True, kw_only=True)
class StackablePhase(Phase):
    """A phase whose step is also given in two parts: on the host for each run, and on the device for them all.

    One run's functions are mapped over the stack. So they draw no random numbers, and all that differs between runs
    of one `form` is in the method's parameters and buffers, in `constants`, or in what `annotate` gives.
    """

    form: Hashable
    constants: Mapping[str, Tensor]
    """Their first dimension may differ between runs. The shorter ones are padded."""
    draw: Callable[[np.random.Generator], Iterable[Samples]]
    """`batches`, without `refresh`."""
    annotate: Callable[[Samples, np.random.Generator], tuple[np.ndarray, Hashable]]
    """Whole numbers [k, n] about a batch, and anything about its layout that `mapped` must know."""
    mapped: Callable[[Inputs, Tensor, Any, Mapping[str, Tensor]], Tensor]
    """`loss`, from a batch's inputs, those two and the constants."""
    refresh: tuple[str, Samples, Callable[[Inputs], Tensor]] | None = None
    """A buffer that each epoch starts by computing again, from the inputs of some samples."""
