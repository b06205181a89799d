"""The hyperparameters of the CEM. Equation numbers are those of the paper on unsupervised concept discovery."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trainables.method import MethodConfig


class Buffer(MethodConfig):
    size: int = Field(200, ge=0, description="How many samples the replay buffer holds.")
    batch: int = Field(32, ge=0, description="How many of them are added to each batch.")


class Replay(MethodConfig):
    weight: float = Field(1.0, ge=0, description="λr of eq. 6: the weight of the replayed samples' labels.")


class Triplet(MethodConfig):
    weight: float = Field(1.0, ge=0, description="λh of eq. 6: the weight of the two triplet terms.")
    margin: float = Field(1.0, gt=0, description="m of eq. 5, in concepts.")
    reduction: Literal["mean", "sum"] = Field("mean", description="The paper sums; its code takes the mean.")
    batch: bool = Field(True, description="Use semi-hard triplets within the batch.")
    buffer: bool = Field(True, description="Use triplets with the buffer's binary codes: concept replay.")


class CEMConfig(MethodConfig):
    encoder: Literal["frozen", "cnn"] = Field(
        "frozen", description="`frozen` reads cached features. `cnn` is trained from `backbone: pixels`."
    )
    augment: bool = Field(False, description="Rotate and crop on the fly, for the CNN.")
    concepts: int = Field(30, ge=1, description="The number of concepts.")
    embedding: int = Field(12, ge=1, description="The width of each concept's two embeddings.")
    epochs: int = Field(10, ge=1, description="Epochs for each task.")
    batch_size: int = Field(32, ge=2, description="New samples in a batch, over all workers.")
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate.")
    buffer: Buffer = Buffer()
    replay: Replay = Replay()
    triplet: Triplet = Triplet()

    @model_validator(mode="after")
    def _check_augmentation(self) -> Self:
        if self.augment and self.encoder != "cnn":
            raise ValueError("`augment` needs `encoder: cnn`; for cached features, set `backbone.views`")
        return self
