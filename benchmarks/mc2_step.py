"""The CPU time of MC²'s training step, beside the same step through a plain `nn.TransformerEncoder`.

    python -m benchmarks.mc2_step [--concepts 925] [--batch 16] [--width 128] [--heads 4] [--repeats 3]

A step is the three losses, the backward pass and Adam, on one thread. The sizes are those of the CPU-sized model:
17 image tokens of 384, text embeddings of 768, and 100 classes.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy

from benchmarks.timing import cpu_seconds
from trainables.mc2.config import MC2Config
from trainables.mc2.method import MC2
from trainables.parts.concept_losses import weighted_bce
from trainables.task import Vocabulary

TOKENS, IMAGE, TEXT, CLASSES = 17, 384, 768, 100


def build(attention: str, options: argparse.Namespace) -> MC2:
    sizes = {"width": options.width, "heads": options.heads, "feed_forward": options.width}
    method = MC2(
        MC2Config.model_validate({"attention": attention, **sizes}),
        {"tokens": (TOKENS, IMAGE), "text": (TEXT,)},
    )
    table = (torch.rand(CLASSES, options.concepts) < 0.015).float()
    classes, concepts = (tuple(map(str, range(count))) for count in table.shape)
    class_text, concept_text = (torch.randn(count, TEXT) for count in table.shape)
    method.grow(Vocabulary("classes", classes, concepts, table, class_text, concept_text))
    return method


def lean_loss(method: MC2, tokens: Tensor, labels: Tensor) -> Tensor:
    loss, concepts = method.sample_losses({"tokens": tokens}, labels, method.table[labels]).mean(0)
    return loss + method.config.loss.concepts * concepts


def plain_loss(method: MC2, tokens: Tensor, labels: Tensor) -> Tensor:
    """The same losses as the paper writes them, when `method.encoder` takes one whole sequence."""
    names = method.text_adapter(method.concept_text).expand(len(tokens), -1, -1)
    embeddings = method.encoder(torch.cat([method.image_adapter(tokens), names], dim=1))[:, TOKENS:]
    logits = (embeddings @ method.text_adapter(method.class_text).T).mean(1)
    concepts = weighted_bce(method.neuron(embeddings).squeeze(2), method.table[labels]).mean()
    grounding = -cosine_similarity(method.grounding(embeddings), method.concept_text, dim=2).mean()
    weights = method.config.loss
    return cross_entropy(logits, labels) + weights.concepts * concepts + weights.grounding * grounding


def milliseconds(
    method: MC2, loss: Callable[[MC2, Tensor, Tensor], Tensor], options: argparse.Namespace
) -> float:
    batch = torch.randn(options.batch, TOKENS, IMAGE), torch.randint(CLASSES, (options.batch,))
    optimizer, forward = torch.optim.Adam(method.parameters(), fused=True), partial(loss, method, *batch)

    def step() -> None:
        optimizer.zero_grad()
        forward().backward()
        optimizer.step()

    return 1e3 * cpu_seconds(step, options.repeats) / options.batch


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {"concepts": 925, "batch": 16, "width": 128, "heads": 4, "repeats": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print("| encoder | ms an image |\n|---|---|")
    for attention in ("linear", "full"):
        print(
            f"| MC², {attention} attention | {milliseconds(build(attention, options), lean_loss, options):.1f} |"
        )
    plain = build("full", options)
    layer = nn.TransformerEncoderLayer(
        options.width, options.heads, options.width, dropout=0, batch_first=True
    )
    plain.add_module("encoder", nn.TransformerEncoder(layer, plain.config.layers, enable_nested_tensor=False))
    print(f"| nn.TransformerEncoder | {milliseconds(plain, plain_loss, options):.1f} |")


if __name__ == "__main__":
    main()
