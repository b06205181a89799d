"""A method's state as files, with that of its optimiser. Saved models and checkpoints both hold them."""

import re
from collections.abc import Callable, Iterable, Mapping

from safetensors.torch import load, save
from torch import Tensor

from datagen.common.errors import UserError
from trainables.method import Method
from trainables.training.loop import Learner
from trainables.training.stream import Stream

WEIGHTS = "model.safetensors"
MOMENTS = "optimizer.safetensors"
TUNED = "backbone.safetensors"
_ARTEFACTS = "artefacts/"


def state_files(method: Method, more: Mapping[str, Tensor] | None = None) -> dict[str, bytes]:
    """`more` is stored among the tensors."""
    for name, text in method.artefacts.items():
        if not (re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,99}", str(name)) and isinstance(text, str)):
            raise UserError(
                f"{type(method).__name__} has the artefact {name!r}. Give it a string, and a file name of at most "
                "100 small letters, digits, dots, - and _."
            )
    texts = {_ARTEFACTS + name: text.encode() for name, text in method.artefacts.items()}
    return {WEIGHTS: save(plain_tensors({**method.state_dict(), **(more or {})})), **texts}


def load_state(
    method: Method, tensors: Mapping[str, Tensor], artefacts: Iterable[str], read: Callable[[str], bytes]
) -> None:
    """`load_state_dict`, for parameters and buffers that may have grown. `read` gives a file of `state_files`."""
    method.artefacts = {name: read(_ARTEFACTS + name).decode() for name in artefacts}
    for name, tensor in method.state_dict(keep_vars=True).items():
        if name in tensors and tensor.shape != tensors[name].shape:
            tensor.data = tensor.data.new_empty(tensors[name].shape)
    method.load_state_dict(tensors)


def drop_learning_state(method: Method) -> None:
    """Leave it what `predict` reads. The rest is deleted and not emptied, so that no answer can rest on it."""
    for module in list(method.modules()):
        for name in getattr(module, "only_for_learning", ()):
            delattr(module, name)


def training_files(learner: Learner, stream: Stream) -> dict[str, bytes]:
    """What goes on training beside the method: the optimiser's state, and the backbone's tuned blocks."""
    moments = {
        f"{name}:{key}": value for name, state in learner.moments.items() for key, value in state.items()
    }
    tuned = {TUNED: save(plain_tensors(stream.tail.tuned))} if stream.tail else {}
    return {MOMENTS: save(plain_tensors(moments)), **tuned}


def load_training(learner: Learner, stream: Stream, read: Callable[[str], bytes]) -> None:
    for key, value in load(read(MOMENTS)).items():
        name, _, moment = key.rpartition(":")
        learner.moments.setdefault(name, {})[moment] = value.clone()
    if stream.tail:
        stream.tail.load(load(read(TUNED)))
        stream.freeze_if_adapted()


def plain_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """As safetensors takes them: on the CPU, contiguous, and with no memory shared."""
    plain, seen = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        address = tensor.untyped_storage().data_ptr()
        plain[name] = tensor.clone() if address in seen else tensor
        seen.add(address)
    return plain
