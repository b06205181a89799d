"""A second device without a GPU. Its tensors lie in ordinary memory, and are refused wherever CUDA's would be."""

import weakref

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("cpu", 1)
_CPU = torch.device("cpu")
_MAY_MIX = {
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "backward",
    "view_as",
    "expand_as",
    "_parse_to",
}


class SecondDevice(TorchFunctionMode):
    """Within the block, `DEVICE` is a place of its own. A tensor is there if its storage is in `self.there`."""

    def __init__(self):
        super().__init__()
        self.there, self.uploads = weakref.WeakSet(), 0

    def holds(self, value):
        return isinstance(value, Tensor) and value.untyped_storage() in self.there

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name == "__get__" and function.__self__.__name__ == "device":
            return DEVICE if self.holds(args[0]) else function(*args)
        if name in ("to", "cpu", "type_as"):
            return self.move(function, args, kwargs)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        remote = any(map(self.holds, tensors))
        if remote and name in ("numpy", "__array__"):
            raise TypeError("a tensor on the second device cannot become an array: use .cpu() first")
        if name in ("__getitem__", "__setitem__"):
            self.check_indexing(*args)
        elif remote and name not in _MAY_MIX and any(each.ndim and not self.holds(each) for each in tensors):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        if kwargs.get("device") is not None:
            remote = torch.device(kwargs["device"]) == DEVICE
        result = function(*args, **kwargs)
        if name in _MAY_MIX:
            return result
        if remote and name in ("as_tensor", "tensor"):
            result = result.clone()
        for each in tree_leaves(result) if remote else ():
            if isinstance(each, Tensor):
                self.there.add(each.untyped_storage())
        return result

    def move(self, function, args, kwargs):
        tensor, target = args[0], _CPU if function.__name__ == "cpu" else None
        for each in (*args[1:], kwargs.get("device")):
            if isinstance(each, Tensor):
                target = DEVICE if self.holds(each) else _CPU
            elif isinstance(each, str | torch.device):
                target = torch.device(each)
        remote = self.holds(tensor) if target is None else target == DEVICE
        args, kwargs = tree_map(
            lambda each: _CPU if isinstance(each, str | torch.device) else each, (args, kwargs)
        )
        result = function(*args, **kwargs)
        if remote != self.holds(tensor):
            result, self.uploads = result.clone(), self.uploads + remote
        if remote:
            self.there.add(result.untyped_storage())
        return result

    def check_indexing(self, tensor, index, value=None):
        """Indices may lie on the CPU. A value may cross over only as a plain copy into a slice."""
        indices = tree_leaves(index)
        if not self.holds(tensor) and any(self.holds(each) and each.ndim for each in indices):
            raise RuntimeError("indices should be on the CPU or on the same device as the indexed tensor")
        fancy = any(getattr(each, "ndim", 0) for each in indices)
        if fancy and isinstance(value, Tensor) and value.ndim and self.holds(value) != self.holds(tensor):
            raise RuntimeError("index_put expected all tensors to be on the same device")
