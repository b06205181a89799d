"""The CPU time and memory of MC²'s encoder, with linear and with full attention, as concepts grow in number.

    python -m benchmarks.attention [--batch 4] [--width 128] [--heads 4] [--tokens 17] [--repeats 3]

Both are for one forward and backward pass on one thread. Memory is the size of the tensors that are kept for the
backward pass. `scaled_dot_product_attention` keeps no attention matrix, so only its time is quadratic.
"""

import argparse
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from benchmarks.timing import cpu_seconds
from trainables.mc2.config import MC2Config
from trainables.mc2.encoder import MultimodalEncoder

CONCEPTS = (250, 500, 1000, 2000, 4000)


def saved_bytes(forward: Callable[[], Tensor]) -> int:
    """The memory that autograd holds after `forward`."""
    sizes = {}

    def note(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    return sum(sizes.values())


def measure(attention: Literal["full", "linear"], concepts: int, options: argparse.Namespace) -> str:
    width = options.width
    encoder = MultimodalEncoder(
        MC2Config(attention=attention, width=width, heads=options.heads, feed_forward=width)
    )
    image, names = torch.randn(options.batch, options.tokens, width), torch.randn(concepts, width)
    memory = saved_bytes(lambda: encoder(image, names))
    seconds = cpu_seconds(lambda: encoder(image, names).square().mean().backward(), options.repeats)
    return f"{1e3 * seconds / options.batch:.1f} | {memory / 1e6 / options.batch:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {"batch": 4, "width": 128, "heads": 4, "tokens": 17, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(
        "| concepts | linear: ms an image | MB an image | full: ms an image | MB an image |\n"
        + "|---" * 5
        + "|"
    )
    for concepts in CONCEPTS:
        print(
            f"| {concepts} | {measure('linear', concepts, options)} | {measure('full', concepts, options)} |"
        )


if __name__ == "__main__":
    main()
