"""The hyperparameters of the CEM. Equation numbers are those of the paper on unsupervised concept discovery."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trainables.method import MethodConfig


class Buffer(MethodConfig):
    size: int = Field(200, ge=0, description="How many samples the replay buffer holds.")
    batch: int = Field(32, ge=0, description="How many of them are added to each batch.")


class Replay(MethodConfig):
    weight: float = Field(1.0, ge=0, description="λr of eq. 6: the weight of the replayed samples' labels.")
    logits: float = Field(
        0.0, ge=0, description="The weight of logit replay: keep replayed samples' outputs for earlier tasks."
    )


class Triplet(MethodConfig):
    weight: float = Field(1.0, ge=0, description="λh of eq. 6: the weight of the two triplet terms.")
    margin: float = Field(1.0, gt=0, description="m of eq. 5, in concepts.")
    reduction: Literal["mean", "sum"] = Field("mean", description="The paper sums; its code takes the mean.")
    batch: bool = Field(True, description="Use semi-hard triplets within the batch.")
    buffer: bool = Field(True, description="Use triplets with the buffer's binary codes: concept replay.")


class Shaping(MethodConfig):
    tied: float = Field(0.0, ge=0, description="Also train concept t on the label of task t.")
    steady: float = Field(
        0.0, ge=0, description="Keep the logits of earlier tasks' concepts, on every sample."
    )
    binary: float = Field(0.0, ge=0, description="Push concept probabilities to 0 or 1.")
    sparse: float = Field(0.0, ge=0, description="Push concepts to be off.")
    decorrelated: float = Field(0.0, ge=0, description="Push different concepts' logits not to correlate.")
    supervised: float = Field(0.0, ge=0, description="Train concepts on the true ones, as a ceiling.")


class CEMConfig(MethodConfig):
    encoder: Literal["frozen", "cnn"] = Field(
        "frozen", description="`frozen` reads cached features. `cnn` is trained from `backbone: pixels`."
    )
    augment: bool = Field(False, description="Rotate and crop on the fly, for the CNN.")
    standardise: bool = Field(
        False, description="Centre and scale features, by the first task's training data."
    )
    damping: float = Field(
        1.0, ge=0, description="The share of the mean spread that is added to each feature's."
    )
    concepts: int = Field(30, ge=1, description="The number of concepts.")
    embedding: int = Field(12, ge=1, description="The width of each concept's two embeddings.")
    room: int = Field(
        0,
        ge=0,
        description="Prepare outputs for so many binary tasks. A saved model can be taught up to that number.",
    )
    epochs: int = Field(10, ge=1, description="Epochs for each task.")
    batch_size: int = Field(32, ge=2, description="New samples in a batch, over all workers.")
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate.")
    final_lr: float | None = Field(
        None, ge=0, description="Where cosine decay ends in each task. Unset: none."
    )
    buffer: Buffer = Buffer()
    replay: Replay = Replay()
    triplet: Triplet = Triplet()
    shaping: Shaping = Shaping()

    @model_validator(mode="after")
    def _check_encoder(self) -> Self:
        if self.augment and self.encoder != "cnn":
            raise ValueError("`augment` needs `encoder: cnn`; for cached features, set `backbone.views`")
        if self.standardise and self.encoder == "cnn":
            raise ValueError("`standardise` is for cached features; remove it, or set `encoder: frozen`")
        return self
