"""Embeddings of class and concept names, in the cache."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from datagen.features.cache import npy_files
from datagen.storage.folder import Folder
from datagen.storage.result import Result

VERSION = 1
NAME = "{name}"


class Prompts(BaseModel):
    """Sentences in which a text encoder is shown each name. Several are averaged, at unit length."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    classes: tuple[str, ...] = Field(
        (NAME,), min_length=1, max_length=100, description="For a class, such as `a photo of a {name}.`"
    )
    concepts: tuple[str, ...] = Field((NAME,), min_length=1, max_length=100, description="For a concept.")

    @field_validator("classes", "concepts", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _read_templates(cls, value: Any) -> Any:
        templates = [value] if isinstance(value, str) else value
        if isinstance(templates, list | tuple) and any(NAME not in str(each) for each in templates):
            raise ValueError(f"put {NAME} where the name belongs, as in 'a photo of a {NAME}.'")
        return templates


def filled(names: Sequence[str], templates: Sequence[str]) -> list[str]:
    """Every name in the first template, then in the next."""
    return [template.replace(NAME, name) for template in templates for name in names]


def write_texts(folder: Folder, texts: Sequence[str], vectors: np.ndarray) -> None:
    """Store `vectors` [texts, width]."""
    Result(folder).write(npy_files({"vectors": vectors.astype(np.float32)}), {"texts": list(texts)})


def read_texts(folder: Folder, names: Sequence[str], templates: Sequence[str] = (NAME,)) -> np.ndarray:
    """[names, width] From the embeddings of some of the stored texts."""
    result = Result(folder)
    row = {text: position for position, text in enumerate(result.meta()["texts"])}
    vectors = np.load(io.BytesIO(result.read("vectors.npy")))[
        [row[text] for text in filled(names, templates)]
    ]
    if len(templates) == 1:
        return vectors
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return vectors.reshape(len(templates), len(names), vectors.shape[1]).mean(0)
