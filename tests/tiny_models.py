"""Tiny randomly initialised models, saved as local folders that a `Backbone` can name."""

import json
from contextlib import contextmanager
from pathlib import Path

import torch

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]
_TOWER = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
_IMAGE_TOWER = {**_TOWER, "image_size": 32, "patch_size": 8}


@contextmanager
def _seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def tiny_timm(folder: Path, architecture: str = "resnet18", **model_args) -> Path:
    """A timm model for 64 px. The default is a ResNet whose stages are 8, 16, 24 and 32 wide."""
    import timm
    from safetensors.torch import save_file

    model_args = model_args or {"layers": [1, 1, 1, 1], "channels": [8, 16, 24, 32]}
    with _seeded():
        model = timm.create_model(architecture, num_classes=3, **model_args)
        # Fresh batch norms are the identity or zero, which would hide mistakes in folding them.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.weight.data.uniform_(0.5, 1.5)
                module.bias.data.normal_(0, 0.2)
                module.running_mean.normal_(0, 0.2)
                module.running_var.uniform_(0.5, 1.5)
    settings = {key: model.pretrained_cfg[key] for key in ("first_conv", "classifier", "fixed_input_size")}
    settings |= {"input_size": [3, 64, 64], "mean": MEAN, "std": STD, "interpolation": "bicubic"}
    config = {
        "architecture": architecture,
        "num_classes": 3,
        "model_args": model_args,
        "pretrained_cfg": settings,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), folder / "model.safetensors")
    return folder


def save_transformers(folder: Path, config) -> Path:
    """Any transformers model, with a processor for 32 px."""
    from transformers import AutoModel

    with _seeded():
        AutoModel.from_config(config).save_pretrained(folder)
    processor = {"size": {"height": 32, "width": 32}, "image_mean": MEAN, "image_std": STD, "resample": 2}
    processor["image_processor_type"] = "ViTImageProcessor"
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def tiny_vit(folder: Path) -> Path:
    """A transformers ViT for 32 px: 3 blocks, 16 wide, with a grid of 4 x 4 patches."""
    from transformers import ViTConfig

    return save_transformers(folder, ViTConfig(**_IMAGE_TOWER))


def tiny_clip(folder: Path) -> Path:
    """CLIP with the image tower of `tiny_vit` and a shared space 12 wide. It has no tokenizer."""
    from transformers import CLIPConfig

    text = {**_TOWER, "vocab_size": 64, "bos_token_id": 0, "eos_token_id": 2}
    return save_transformers(
        folder, CLIPConfig(text_config=text, vision_config=_IMAGE_TOWER, projection_dim=12)
    )


def tiny_flava(folder: Path) -> Path:
    """FLAVA with the image tower of `tiny_vit` and a shared space 12 wide. It has no tokenizer."""
    from transformers import FlavaConfig

    config = FlavaConfig(
        image_config=_IMAGE_TOWER,
        text_config={**_TOWER, "vocab_size": 64},
        multimodal_config=_TOWER,
        hidden_size=16,
        projection_dim=12,
    )
    return save_transformers(folder, config)
