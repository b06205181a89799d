"""Frozen image backbones. Only `extractor` and the modules behind it import torch."""
