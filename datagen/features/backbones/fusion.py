"""Faster inference for timm's ResNets: batch norm folded away, and ReLU and the shortcut fused in."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval


class FusedConv(nn.Module):
    """Convolution, batch norm, an optional shortcut and an optional ReLU.

    With `onednn` it is one kernel, whose weights are laid out once and not on every call. That uses
    private operators of torch, so any failure switches to the public ones for good.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d, relu: bool, onednn: bool) -> None:
        super().__init__()
        self.conv: Any = fuse_conv_bn_eval(conv, norm)
        self.relu, self.onednn = relu, onednn
        self._packed: Tensor | None = None

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """[n, c, h, w] to [n, d, h', w'], which is also the shape of `shortcut`."""
        if self.onednn:
            try:
                return self._one_kernel(x, shortcut)
            except (RuntimeError, AttributeError, TypeError):
                self.onednn = False
        x = self.conv(x)
        if shortcut is not None:
            x += shortcut
        return F.relu_(x) if self.relu else x

    def _one_kernel(self, x: Tensor, shortcut: Tensor | None) -> Tensor:
        conv, ops = self.conv, torch.ops.mkldnn
        x = x.to(conv.weight.dtype)
        geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        if self._packed is None:
            self._packed = ops._reorder_convolution_weight(conv.weight, *geometry, x.shape)
        if shortcut is None:
            activation = "relu" if self.relu else "none"
            return ops._convolution_pointwise(x, self._packed, conv.bias, *geometry, activation, [], "")
        return ops._convolution_pointwise.binary(
            x, shortcut, self._packed, conv.bias, *geometry, "add", 1.0, "relu" if self.relu else None, [], ""
        )


class FusedBlock(nn.Module):
    """A residual block made of `FusedConv`."""

    def __init__(self, pairs: list[tuple[nn.Conv2d, nn.BatchNorm2d]], downsample: Any, onednn: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(*(FusedConv(*pair, True, onednn) for pair in pairs[:-1]))
        self.last = FusedConv(*pairs[-1], True, onednn)
        self.shortcut = nn.Identity() if downsample is None else downsample
        if downsample is not None and _is_plain(downsample[-2], downsample[-1]):
            *pooling, conv, norm = downsample
            self.shortcut = nn.Sequential(*pooling, FusedConv(conv, norm, False, onednn))

    def forward(self, x: Tensor) -> Tensor:
        """[n, c, h, w] to [n, d, h', w']."""
        return self.last(self.body(x), self.shortcut(x))


def fuse_resnet(model: Any, device: torch.device) -> None:
    """Rewrite the plain parts of a timm ResNet in eval mode, in place. Other models are left as they are."""
    from timm.models.resnet import BasicBlock, Bottleneck, ResNet

    if type(model) is not ResNet:
        return
    onednn = device.type == "cpu" and torch.backends.mkldnn.is_available()
    if _is_plain(model.conv1, model.bn1) and type(model.act1) is nn.ReLU:
        model.conv1 = FusedConv(model.conv1, model.bn1, True, onednn)
        model.bn1, model.act1 = nn.Identity(), nn.Identity()
    for stage in (model.layer1, model.layer2, model.layer3, model.layer4):
        for index, block in enumerate(stage):
            if type(block) in (BasicBlock, Bottleneck):
                stage[index] = _fused(block, 3 if type(block) is Bottleneck else 2, onednn)


def _fused(block: Any, convolutions: int, onednn: bool) -> nn.Module:
    """The block itself, if it has anything but plain convolutions, batch norms and ReLUs."""
    numbers = range(1, convolutions + 1)
    pairs = [(getattr(block, f"conv{n}"), getattr(block, f"bn{n}")) for n in numbers]
    has_relus = all(type(getattr(block, f"act{n}")) is nn.ReLU for n in numbers)
    is_bare = all(part is None or type(part) is nn.Identity for part in (block.se, block.aa))
    if has_relus and is_bare and all(_is_plain(*pair) for pair in pairs):
        return FusedBlock(pairs, block.downsample, onednn)
    return block


def _is_plain(conv: nn.Module, norm: nn.Module) -> bool:
    return type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d
