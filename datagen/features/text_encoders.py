"""Frozen text encoders: BERT and its kin, and the text tower of any image-text model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from datagen.common.errors import UserError
from datagen.features.backbones.hub import TOKENIZERS, ModelRef, fetch, read_json
from datagen.features.backbones.loading import check_trained, explained, quiet_transformers

VERSION = 1
"""Part of every key of text embeddings. Raise it when the same model and text give other numbers."""

_BATCH = 64
_TOWER_WIDTHS = {"clip": 512, "flava": 768}
"""The image-text models whose text tower can also be used unprojected, each with its default width."""


def revised(name: str) -> list[str]:
    """For the key of a model's text embeddings: what is done to its texts, beyond the usual."""
    return ["lower case"] if "siglip2" in name.lower() else []


def text_width(name: str, revision: str, *, aligned: bool = False) -> int:
    """The width of the vectors of `embed_texts`. It needs no weights."""
    config = _config(name, revision, aligned)
    if _is_other_pair(config):
        return _shared_width(name, fetch(ModelRef(name, revision, False, None), weights=False))
    if (default := _TOWER_WIDTHS.get(config["model_type"])) is None:
        return int(config.get("hidden_size") or config["dim"])
    if aligned:
        return int(config.get("projection_dim", default))
    tower = config.get("text_config_dict") or config.get("text_config") or {}
    return int(tower.get("hidden_size", default))


def embed_texts(name: str, revision: str, texts: Sequence[str], *, aligned: bool = False) -> np.ndarray:
    """[texts, width] float32, not normalised. With `aligned`, projected into the image-text space.

    CLIP gives its end token, FLAVA its class token, and a BERT-like model the mean of its tokens. Any other
    image-text model, such as SigLIP, always gives its vector in the shared space.
    """
    vectors = np.empty((len(texts), text_width(name, revision, aligned=aligned)), np.float32)
    if not texts:
        return vectors

    import torch

    folder = fetch(ModelRef(name, revision, False, None), needing=TOKENIZERS)
    embed = _load(name, folder, aligned)
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    with torch.inference_mode():
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            vectors[rows] = embed([texts[row] for row in rows]).numpy()
    return vectors


@contextmanager
def loading(role: str, name: str) -> Iterator[None]:
    """Keep transformers quiet while it loads a model, and turn its failure into a `UserError`."""
    fix = "Check that its files are whole."
    with quiet_transformers(), explained(f"Cannot load the {role} {name!r}", fix):
        yield


def load_tokenizer(name: str, folder: Path) -> Any:
    """The model's tokenizer. Given no vocabulary, transformers would make one that knows no word."""
    from transformers import AutoTokenizer

    if not any(any(folder.glob(pattern)) for pattern in TOKENIZERS):
        raise UserError(
            f"The model {name!r} has no tokenizer. Save one into {folder} with `save_pretrained`."
        )
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _config(name: str, revision: str, aligned: bool) -> dict[str, Any]:
    config = read_json(fetch(ModelRef(name, revision, False, None), weights=False) / "config.json")
    kind = config.get("model_type")
    if kind in _TOWER_WIDTHS or _is_other_pair(config):
        return config
    has_width = "hidden_size" in config or "dim" in config
    if not (kind and has_width and "vocab_size" in config) or config.get("is_encoder_decoder"):
        raise UserError(
            f"{name!r} is not a text encoder that can be used here. Choose a BERT-like model such as "
            "'google-bert/bert-base-uncased', or an image-text model such as SigLIP."
        )
    if aligned:
        raise UserError(
            f"The text encoder {name!r} shares no space with images, so it cannot be `aligned`. "
            "Choose an image-text model, such as 'google/siglip-base-patch16-224'."
        )
    return config


def _is_other_pair(config: dict[str, Any]) -> bool:
    return {"text_config", "vision_config"} <= config.keys() and config.get("model_type") not in _TOWER_WIDTHS


def _shared_width(name: str, folder: Path) -> int:
    from transformers import MODEL_MAPPING, AutoConfig

    with loading("text encoder", name):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not hasattr(MODEL_MAPPING.get(type(config), None), "get_text_features"):
            raise UserError(
                f"{name!r} gives no vector for a text. Choose a model with two towers, such as "
                "'google/siglip-base-patch16-224'."
            )
    return getattr(config, "projection_dim", None) or config.text_config.projection_size


def _load(name: str, folder: Path, aligned: bool) -> Callable[[list[str]], Any]:
    """What gives the vectors of a batch of texts."""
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
    kind, is_other_pair = whole.config.model_type, _is_other_pair(read_json(folder / "config.json"))
    tower = whole.text_model if kind in _TOWER_WIDTHS or is_other_pair else whole
    projection = getattr(whole, "text_projection", None) if aligned or is_other_pair else None
    projection = projection or torch.nn.Identity()
    missing = [key for key in report["missing_keys"] if "pooler." not in key]
    check_trained(
        f"the text encoder {name!r}", whole, missing, [*tower.parameters(), *projection.parameters()]
    )
    whole.eval()
    # RoBERTa's first two positions are reserved, which only its tokenizer knows.
    longest = min(tokenizer.model_max_length, getattr(tower.config, "max_position_embeddings", 512))
    tokenize = partial(tokenizer, truncation=True, max_length=longest, return_tensors="pt")

    def embed(texts: list[str]) -> Any:
        if kind.startswith("siglip"):  # It was trained on unmasked padding, and reads the last position.
            # It was also trained on lower case, which the tokenizer of SigLIP 2 does not see to.
            ids = tokenize([text.lower() for text in texts], padding="max_length")["input_ids"]
            return whole.get_text_features(input_ids=ids).pooler_output
        batch = tokenize(texts, padding=True, return_attention_mask=True)
        given = {key: batch[key] for key in ("input_ids", "attention_mask")}
        if is_other_pair:
            return whole.get_text_features(**given).pooler_output
        return projection(_pool(kind, tower(**given), given["attention_mask"]))

    return embed


def _pool(kind: str, output: Any, mask: Any) -> Any:
    if kind == "clip":
        return output.pooler_output
    if kind == "flava":
        return output.last_hidden_state[:, 0]
    return (output.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
