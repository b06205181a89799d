"""The hyperparameters of MC². The defaults are those of the paper's CIFAR-100 runs (appendix A1.1)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trainables.method import MethodConfig
from trainables.parts.concept_losses import Reduction
from trainables.parts.replay import Budget


class Loss(MethodConfig):
    concepts: float = Field(5.0, ge=0, description="λ: the weight of the concepts' weighted BCE.")
    grounding: float = Field(10.0, ge=0, description="The weight of the grounding loss (eq. 1).")
    reduction: Reduction = Field(
        "mean", description="Within the active and the inactive concepts, the paper sums; its code averages."
    )


class Replay(MethodConfig):
    concepts: bool = Field(True, description="Replay concept labels too. False replays class labels alone.")
    drawn: int = Field(
        0,
        ge=0,
        le=65_536,
        description="With `pass_through`: samples a step from the classes' means and covariance.",
    )


class Probe(MethodConfig):
    epochs: int = Field(3, ge=1, description="Epochs of the linear probe, over all the training data.")
    batch_size: int = Field(64, ge=1, description="The probe's batch.")
    lr: float = Field(3e-3, gt=0, description="The probe's first learning rate, which falls linearly to 0.")
    corrected: bool = Field(
        False,
        description="Also correct the probe's concepts, as the paper does, and those of a taught probe.",
    )


class MC2Config(MethodConfig):
    attention: Literal["full", "linear"] = Field(
        "full", description="`linear` has a cost in proportion to the number of concepts."
    )
    width: int = Field(768, ge=1, description="The encoder's width. Inputs of another width get an adapter.")
    layers: int = Field(2, ge=1, le=100, description="The number of transformer layers.")
    heads: int = Field(12, ge=1, description="Attention heads. They must divide `width`.")
    feed_forward: int | None = Field(
        None,
        ge=1,
        description="The hidden width. Unset: 3 x `width` with full attention, `width` with linear.",
    )
    class_logit: Reduction = Field("mean", description="Over concepts, the paper sums; its code averages.")
    centre_text: bool = Field(True, description="Subtract the first experience's mean from text embeddings.")
    pre_norm: bool = Field(False, description="Pre-norm layers with GELU, as in the authors' code.")
    whiten_text: bool = Field(False, description="Make the known classes' text embeddings orthogonal.")
    pass_through: bool = Field(
        False, description="Add linear maps of the pooled feature to the concepts and neurons."
    )
    shrinkage: float = Field(
        1.0, ge=1e-3, description="For `pass_through`: added to each variance, as a multiple of their mean."
    )
    epochs: int = Field(10, ge=1, description="Epochs for each experience.")
    stop_after: int | None = Field(
        None, ge=2, description="From this epoch on, stop once the validation loss no longer falls."
    )
    batch_size: int = Field(48, ge=2, description="The whole batch, over all workers. Half is replayed.")
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate in an experience's first epoch.")
    final_lr: float = Field(1e-4, ge=0, description="Where cosine decay ends. It is capped at `lr`.")
    weight_decay: float = Field(1e-5, ge=0, description="Adam's L2 penalty.")
    interventions: Literal["shifted", "calibrated", "mean"] = Field(
        "shifted",
        description="Shift a set concept toward its classes, or replace it by a calibrated or plain mean.",
    )
    loss: Loss = Loss()
    buffer: Budget = Budget()
    replay: Replay = Replay()
    probe: Probe = Probe()

    @property
    def hidden(self) -> int:
        return self.feed_forward or self.width * (3 if self.attention == "full" else 1)

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"`heads` ({self.heads}) must divide `width` ({self.width})")
        if self.replay.drawn and not self.pass_through:
            raise ValueError("`replay.drawn` draws pooled features, so it needs `pass_through: true`")
        return self
