"""The protocol that every method implements, built in or not."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from datagen.common.errors import UserError
from datagen.protocol.source import Kind
from trainables.reasons import RuleBook, SeenObject
from trainables.samples import Inputs, Samples


class MethodConfig(BaseModel):
    """The base of a method's hyperparameters, and of any group within them. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Needs:
    """What a method must be given."""

    inputs: tuple[str, ...] = ("pooled",)
    """Any of `pooled`, `tokens`, `pixels` and `objects`. With `objects` come the arrays of its views."""
    concepts: bool = False
    """Each class's list of concepts."""
    all_concepts: bool = False
    """The whole vocabulary at the start, even the concepts of later classes. Reports say so."""
    text: bool = False
    """Embeddings of the class and concept names."""
    aligned: bool = False
    """Image and text embeddings from one model, in one space."""
    true_concepts: bool = False
    """Each training sample's true concepts. Reports say so."""
    long_runs: bool = False
    """A run takes minutes, so each gets a Ray Train run and a whole GPU of its own."""
    gpu: bool = False
    """It gains from a GPU even though it trains nothing by gradient, as when it solves large systems."""


@dataclass(frozen=True)
class Vocabulary:
    """The names known so far. Later tasks only append to it."""

    kind: Kind
    """That of the data set."""
    outputs: tuple[str, ...]
    """The classes so far; for binary tasks, one name for each task of the stream."""
    concepts: tuple[str, ...] = ()
    """The concepts so far, if the method needs them."""
    table: Tensor | None = None
    """[classes, concepts] 1 where the class has the concept."""
    class_text: Tensor | None = None
    """[classes, text width]"""
    concept_text: Tensor | None = None
    """[concepts, text width]"""
    object_words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By view, the words for the columns of the input `objects.words.VIEW`."""


@dataclass(frozen=True)
class Task:
    """All the data that a method is given at one step of the stream."""

    index: int
    """Its place in the stream, from 0."""
    joint: bool
    """Whether this one step holds every task."""
    train: Samples
    """The training samples of this step alone."""
    val: Samples
    """Its validation samples."""
    unlabelled: Samples
    """Training samples whose labels are withheld."""
    recall: Callable[[np.ndarray], Samples]
    """The training samples of this or an earlier task that have these ids, for a replay buffer."""
    random: Callable[[str], np.random.Generator]
    """A random stream that depends only on the run's seed, this task and the purpose that you name."""


@dataclass(frozen=True)
class Step:
    """One batch. With several workers, `inputs` holds this worker's rows and all else the whole batch."""

    inputs: Inputs
    """This worker's features, each image either as it is or as one of its augmented copies."""
    samples: Samples
    """The whole batch, as `Phase.batches` gave it."""
    labels: Tensor
    """[n] `samples.labels`, on the device."""
    tasks: Tensor
    """[n] `samples.tasks`, on the device."""
    gather: Callable[[Tensor], Tensor]
    """From a tensor with a row for each of `inputs` to one with a row for each of `samples`, with gradients."""
    local: Callable[[Tensor], Tensor]
    """The reverse of `gather`: this worker's rows."""
    rng: np.random.Generator
    """The same on every worker."""


@dataclass(frozen=True)
class Phase:
    """Some epochs of an optimiser on some parameters."""

    parameters: Iterable[nn.Parameter]
    """Only these are trained, with any tuned blocks of the backbone."""
    epochs: int
    """How often `batches` is called, unless `stop` ends the phase."""
    lr: float
    """The learning rate at the start."""
    batches: Callable[[np.random.Generator], Iterable[Samples]]
    """Called at the start of each epoch, for that epoch's batches."""
    loss: Callable[[Step], Tensor | Mapping[str, Tensor]]
    """The loss of the whole batch, or named terms that add up to it. Pass what you compute from `step.inputs`
    through `step.gather`."""
    weight_decay: float = 0.0
    """Adam's. Give an `optimizer` its own."""
    final_lr: float | None = None
    """Where cosine decay ends in the last epoch. None keeps `lr`."""
    keep_optimizer: bool = False
    """Go on with the optimiser's state, such as its momentum, from the previous phase that kept it."""
    after_step: Callable[[], None] | None = None
    """Called after each update, for a projection or a proximal step."""
    stop: Callable[[int], bool] | None = None
    """Called after each epoch with the number done; true ends the phase. The leader's answer counts."""
    optimizer: Callable[[Any, float], Any] | None = None
    """Makes a torch optimiser from the parameters and `lr`, as `partial(SGD, momentum=0.9)` does. None is Adam."""
    scheduler: Callable[[Any], Any] | None = None
    """Makes a torch scheduler from the optimiser, as `partial(CosineAnnealingLR, T_max=10)` does, in each phase."""
    schedule: Literal["epoch", "step"] = "epoch"
    """When the scheduler steps. One that waits for a plateau is given the loss."""

    def __post_init__(self) -> None:
        if self.scheduler and self.final_lr is not None:
            raise UserError("A phase has both a `scheduler` and a `final_lr`. Remove one.")
        if self.optimizer and self.weight_decay:
            raise UserError(
                "A phase has both an `optimizer` and a `weight_decay`. Give that to the optimiser."
            )
        if self.schedule not in ("epoch", "step"):
            raise UserError(f"A phase's `schedule` is {self.schedule!r}. Write 'epoch' or 'step'.")
        object.__setattr__(self, "parameters", tuple(self.parameters))  # A generator could be used only once.


@dataclass(frozen=True)
class Prediction:
    """What a model says about n images."""

    logits: Tensor
    """[n, outputs] The largest names the class; in a binary task, above 0 is yes."""
    concepts: Tensor | None = None
    """[n, concepts] Logits: a concept is on above 0."""
    embeddings: Tensor | None = None
    """[n, d] A CEM's mixed embeddings."""
    extras: Mapping[str, Tensor] = field(default_factory=dict)
    """Anything else to store for the metrics, each [n, ...]. `probe` is a linear probe's class logits."""


class Method(nn.Module):
    """A continual learner. For each task, the loop calls `grow`, `begin_task`, the phases and `end_task`.

    Keep all that must survive from one task to the next in parameters, buffers and `artefacts`. They may grow.
    A checkpoint is restored by construction, `grow` with each vocabulary so far, and loading that state.
    Draw random numbers from torch, `task.random` or `step.rng`: all are seeded from the run and the task.

    It is an `nn.Module`, built as `Method(config, shapes)`. `shapes` gives each input's shape for one image, and
    `self.config` keeps the config. `self.artefacts` holds texts by file name, which are saved with the weights.
    """

    Config: ClassVar[type[MethodConfig]] = MethodConfig
    """Its fields, each with a default, are the keys that `fixed`, `space` and `--set` take."""
    kinds: ClassVar[tuple[Kind, ...]] = ("binary", "classes")
    """What it can learn: yes-or-no tasks, classes, or both."""
    chunk: ClassVar[int] = 256
    """How many images `predict` takes at once."""
    learns_descriptions: ClassVar[bool] = False
    """Whether a saved model can be taught a class without any image."""
    only_for_learning: ClassVar[tuple[str, ...]] = ()
    """Its buffers and submodules that `predict` never reads, such as running sums. `save` leaves them out."""
    trains_stacked: ClassVar[bool] = False
    """Whether `begin_task` gives `StackablePhase`s, so that several short runs can take their steps as one."""

    def __init__(self, config: Any, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """`shapes` gives each input's shape for one image, and under `text` that of a text embedding."""
        super().__init__()
        self.config = config
        self.artefacts: dict[str, str] = {}
        """Texts by file name, such as a rule. They are kept like buffers, and saved beside the weights."""

    @classmethod
    def needs(cls, config: Any) -> Needs:
        """What the method must be given. By default, that is the backbone's pooled features alone."""
        return Needs()

    @classmethod
    def imports(cls, config: Any) -> Sequence[str]:
        """Any other code that the config names, as `module:name`. It is keyed and trusted like the method's own."""
        return ()

    @classmethod
    def named_outputs(cls, config: Any) -> Sequence[str]:
        """The tasks or classes that the config names. An arm is refused at once if its data lacks one.

        It is not yet part of the public interface.
        """
        return ()

    @classmethod
    def trains_by_gradient(cls, config: Any) -> bool:
        """Whether `begin_task` gives any phase. `backbone.tune` is refused at once if not."""
        return cls.defines("begin_task")

    @classmethod
    def defines(cls, hook: str) -> bool:
        """Whether the method has its own version of a hook."""
        return any(hook in vars(base) for base in cls.__mro__ if base is not Method)

    def grow(self, vocabulary: Vocabulary) -> None:
        """Make room for new outputs and concepts, without data. After this, `predict` must work."""

    def begin_task(self, task: Task) -> Sequence[Phase]:
        """Prepare, and say how to train. Fit nothing to labels here: this state is scored as "untrained"."""
        return []

    def end_task(self, task: Task) -> None:
        """Solve what has a closed form, and choose what to remember."""

    def analyse(self, everything: Task) -> None:
        """Called once after the last task of a final run, with all the training data, to fit a probe.

        It is no part of learning: it may change `extras` and what interventions do, and nothing else.
        """

    def predict(self, inputs: Inputs, interventions: Tensor | None = None) -> Prediction:
        """The outputs for a batch.

        `interventions` [n, concepts] is 0 or 1 where a concept is set, and NaN elsewhere.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predict(inputs, interventions)")

    def concept_shares(
        self, inputs: Inputs, output: int, interventions: Tensor | None = None
    ) -> Tensor | None:
        """[n, concepts] Terms that add up to the logit of `output`, less a bias; None if it has no such form."""
        return None

    def class_weights(self) -> Tensor | None:
        """[outputs, concepts] What each concept weighs for each output; None if all count, in no such form."""
        return None

    def phrase_logits(self, inputs: Inputs, text: Tensor) -> Tensor | None:
        """[n, phrases] Logits for concepts outside the vocabulary, from their embeddings [phrases, text width].

        None if the method can only tell the concepts that it has learned.
        """
        return None

    def attention_maps(self, inputs: Inputs) -> Tensor:
        """[n, concepts, 1 + side²] Where each concept looks: a class token, and then a square grid of patches.

        Without this hook, heatmaps come from Grad-CAM.
        """
        raise NotImplementedError

    def discovered_names(self) -> list[str] | None:
        """Names for the concepts of a prediction, where it was given none. None calls them c0, c1 and so on."""
        return None

    def seen_objects(
        self, inputs: Inputs, interventions: Tensor | None = None
    ) -> list[list[SeenObject]] | None:
        """Each image's objects, which the report and `explain` show. None if the method sees no objects."""
        return None

    def drop_classes(self, samples: Samples, classes: Tensor, concepts: Tensor) -> None:
        """Take out some classes exactly, as a method can whose state is sums over samples.

        `samples` are all their training samples, and the masks say which classes and concepts stay. `grow` with
        the smaller vocabulary follows, and then `end_task` without any data.
        """
        raise NotImplementedError

    @property
    def rule_book(self) -> RuleBook | None:
        """For a method that decides by rules. It is not yet part of the public interface."""
        return None

    def exemplars(self) -> np.ndarray:
        """The ids of the training samples that it may still recall: by default, `buffer.ids`.

        Their features are saved with the model, so that it can be taught more.
        """
        ids = getattr(getattr(self, "buffer", None), "ids", ())
        return np.array(ids.tolist() if isinstance(ids, Tensor) else list(ids), np.int64)

    def remembered(self) -> int:
        """How many training samples are kept for replay, for the tables."""
        return len(self.exemplars())

    def bytes_learned(self, samples: int) -> int:
        """Roughly, what learning from so many samples adds to the state after `grow`, with any kept optimiser.

        A dry run counts it in its forecast of disk and memory.
        """
        return 0

    def predictor(self, inputs: Inputs) -> Callable[[Tensor | None], Prediction]:
        """`predict` for these images, as a function of the interventions. Override it to share the work."""
        return partial(self.predict, inputs)


def shuffled_batches(samples: Samples, size: int, rng: np.random.Generator) -> list[Samples]:
    """One epoch over `samples`, in a random order."""
    return list(samples[rng.permutation(len(samples))].chunks(size))
