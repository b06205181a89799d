"""Frozen text encoders: BERT and its kin, and the text towers of CLIP and FLAVA."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from datagen.errors import UserError
from datagen.features.backbones.hub import ModelRef, fetch, read_json
from datagen.features.backbones.loading import check_trained, explained, quiet_transformers

VERSION = 1
"""Part of every key of text embeddings. Raise it when the same model and text give other numbers."""

_BATCH = 64
_TOWER_WIDTHS = {"clip": 512, "flava": 768}
"""The image-text models, each with the width that its config means where it gives none."""


def text_width(name: str, revision: str, *, aligned: bool = False) -> int:
    """The width of the vectors of `embed_texts`. It needs neither the weights nor torch."""
    config = _config(name, revision, aligned)
    if (default := _TOWER_WIDTHS.get(config["model_type"])) is None:
        return int(config.get("hidden_size") or config["dim"])
    if aligned:
        return int(config.get("projection_dim", default))
    tower = config.get("text_config_dict") or config.get("text_config") or {}
    return int(tower.get("hidden_size", default))


def embed_texts(name: str, revision: str, texts: Sequence[str], *, aligned: bool = False) -> np.ndarray:
    """[texts, width] float32, not normalised. With `aligned`, projected into the image-text space.

    CLIP gives its end token, FLAVA its class token, and a BERT-like model the mean of its tokens.
    """
    vectors = np.empty((len(texts), text_width(name, revision, aligned=aligned)), np.float32)
    if not texts:
        return vectors

    import torch

    folder = fetch(ModelRef(name, revision, False, None))
    tokenizer, kind, tower, projection = _load(name, folder, aligned)
    # RoBERTa's first two positions are reserved, which only its tokenizer knows.
    longest = min(tokenizer.model_max_length, getattr(tower.config, "max_position_embeddings", 512))
    tokenize = partial(tokenizer, padding=True, truncation=True, max_length=longest, return_tensors="pt")
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    with torch.inference_mode():
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            batch = tokenize([texts[row] for row in rows])
            output = tower(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])
            vectors[rows] = projection(_pool(kind, output, batch["attention_mask"])).numpy()
    return vectors


@contextmanager
def loading(role: str, name: str) -> Iterator[None]:
    """Keep transformers quiet while it loads a model, and turn its failure into a `UserError`."""
    mend = "Check that its files are whole."
    with quiet_transformers(), explained(f"Cannot load the {role} {name!r}", mend):
        yield


def load_tokenizer(name: str, folder: Path) -> Any:
    """The model's tokenizer. Given no vocabulary, transformers would make one that knows no word."""
    from transformers import AutoTokenizer

    if not any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model")):
        raise UserError(
            f"The model {name!r} has no tokenizer. Save one into {folder} with `save_pretrained`."
        )
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _config(name: str, revision: str, aligned: bool) -> dict[str, Any]:
    config = read_json(fetch(ModelRef(name, revision, False, None), weights=False) / "config.json")
    kind = config.get("model_type")
    if kind in _TOWER_WIDTHS:
        return config
    has_width = "hidden_size" in config or "dim" in config
    if not (kind and has_width and "vocab_size" in config) or config.get("is_encoder_decoder"):
        raise UserError(
            f"{name!r} is not a text encoder that can be used here. Choose a BERT-like model such as "
            "'google-bert/bert-base-uncased', CLIP or FLAVA."
        )
    if aligned:
        raise UserError(
            f"The text encoder {name!r} shares no space with images, so it cannot be `aligned`. "
            "Choose CLIP or FLAVA, such as 'openai/clip-vit-base-patch16'."
        )
    return config


def _load(name: str, folder: Path, aligned: bool) -> tuple[Any, str, Any, Any]:
    """The tokenizer, the model's type, its text tower and what follows the pooling."""
    import torch
    from transformers import AutoModel

    with loading("text encoder", name), torch.random.fork_rng(devices=[]):
        tokenizer = load_tokenizer(name, folder)
        whole, report = AutoModel.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    tokenizer.padding_side = "right"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    kind = whole.config.model_type
    tower = whole.text_model if kind in _TOWER_WIDTHS else whole
    projection = whole.text_projection if aligned else torch.nn.Identity()
    missing = [key for key in report["missing_keys"] if "pooler." not in key]
    used = [*tower.parameters(), *projection.parameters()]
    check_trained(f"the text encoder {name!r}", whole, missing, used)
    return tokenizer, kind, tower.eval(), projection


def _pool(kind: str, output: Any, mask: Any) -> Any:
    if kind == "clip":
        return output.pooler_output
    if kind == "flava":
        return output.last_hidden_state[:, 0]
    return (output.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
