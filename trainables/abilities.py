"""What a method may do beyond its five hooks. It has an ability if it defines the hook.

The last three classes are bases of every method, since their hooks have a default that suits most.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from trainables.explanations import SeenObject
from trainables.samples import Inputs, Samples
from trainables.task import Prediction, Task


@runtime_checkable
class Analyses(Protocol):
    """Fit a probe after learning."""

    def analyse(self, everything: Task) -> None:
        """Called once after the last task of a final run, with all the training data.

        It is no part of learning: it may change `extras` and what interventions do, and nothing else.
        """


@runtime_checkable
class SplitsLogits(Protocol):
    """Show each concept's share of an answer."""

    def concept_shares(
        self, inputs: Inputs, output: int, interventions: Tensor | None = None
    ) -> Tensor | None:
        """[n, concepts] Terms that add up to the logit of `output`, less a bias."""


@runtime_checkable
class WeighsConcepts(Protocol):
    """Count the concepts that each class uses."""

    def class_weights(self) -> Tensor | None:
        """[outputs, concepts] What each concept weighs for each output."""


@runtime_checkable
class ScoresPhrases(Protocol):
    """Tell concepts that were never learned."""

    def phrase_logits(self, inputs: Inputs, text: Tensor) -> Tensor | None:
        """[n, phrases] Logits for concepts outside the vocabulary, from their embeddings [phrases, text width]."""


@runtime_checkable
class Attends(Protocol):
    """Draw heatmaps from attention, and not by Grad-CAM."""

    def attention_maps(self, inputs: Inputs) -> Tensor:
        """[n, concepts, 1 + side²] Where each concept looks: a class token, and then a square grid of patches."""


@runtime_checkable
class NamesConcepts(Protocol):
    """Name the discovered concepts, in place of c0, c1 and so on."""

    def discovered_names(self) -> list[str] | None:
        """Names for the concepts of a prediction, where it was given none."""


@runtime_checkable
class SeesObjects(Protocol):
    """Show the objects of an image."""

    def seen_objects(
        self, inputs: Inputs, interventions: Tensor | None = None
    ) -> list[list[SeenObject]] | None:
        """Each image's objects."""


@runtime_checkable
class DropsClasses(Protocol):
    """Let a saved model forget."""

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        """Take out some classes exactly, as a method can whose state is sums over samples.

        `samples` are all their training samples, and the masks say which classes and concepts stay. `grow` with
        the smaller vocabulary follows, and then `end_task` without any data.
        """


@runtime_checkable
class NamesOutputs(Protocol):
    """An arm is refused at once if its data lacks a task or class that its config names."""

    @classmethod
    def named_outputs(cls, config: Any) -> Sequence[str]: ...


class Remembers:
    """Say what is kept for replay."""

    def exemplars(self) -> np.ndarray:
        """The ids of the training samples that it may still recall: by default, `buffer.ids`.

        Their features are saved with the model, so that it can be taught more.
        """
        ids = getattr(getattr(self, "buffer", None), "ids", ())
        return np.array(ids.tolist() if isinstance(ids, Tensor) else list(ids), np.int64)

    def remembered(self) -> int:
        """How many training samples are kept for replay, for the tables."""
        return len(self.exemplars())


class SharesWork:
    """Answer many interventions at once."""

    def predictor(self: Any, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        """`predict` for these images, as a function of the interventions. Override it to share the work."""
        return partial(self.predict, inputs)


class Planned:
    """Tell a sweep what to plan for."""

    @classmethod
    def imports(cls, config: Any) -> Sequence[str]:
        """Any other code that the config names, as `module:name`. It is keyed and trusted like the method's own."""
        return ()

    @classmethod
    def trains_by_gradient(cls, config: Any) -> bool:
        """Whether `begin_task` gives any phase. If not, `backbone.tune` needs `tune_tasks`."""
        return overrides(cls, "begin_task")

    def bytes_learned(self, samples: int) -> int:
        """Roughly, what learning from so many samples adds to the state after `grow`, with any kept optimiser.

        A dry run counts it in its forecast of disk and memory.
        """
        return 0


def overrides(method: type, hook: str) -> bool:
    """Whether a method has its own version of one of the five hooks, beside that of `Method`."""
    return sum(hook in vars(base) for base in method.__mro__) > 1


def class_weights(method: object) -> Tensor | None:
    return method.class_weights() if isinstance(method, WeighsConcepts) else None


def discovered_names(method: object) -> list[str] | None:
    return method.discovered_names() if isinstance(method, NamesConcepts) else None
