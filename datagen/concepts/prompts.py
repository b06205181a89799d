"""The questions that a language model is asked about a class.

The three topics are those of Label-Free CBM (Oikarinen et al., 2023). The wording and the examples are ours,
and no example is a class of CIFAR-100, CUB or ImageNet-100.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from datagen.common.keys import content_key
from datagen.files.names import display_name
from datagen.files.wordnet import in_words

TOPICS: dict[str, tuple[str, dict[str, tuple[str, ...]]]] = {
    "features": (
        "{name}: what does it look like? List its visible parts, colors and shape.",
        {
            "giraffe": ("a long neck", "brown patches", "four thin legs", "small horns", "a short mane"),
            "violin": ("a wooden body", "four strings", "a curved shape", "a narrow neck", "a glossy finish"),
            "carrot": ("an orange color", "a pointed tip", "green leaves", "a long shape", "rough skin"),
        },
    ),
    "superclasses": (
        "{name}: what kind of thing is it? List its general categories.",
        {
            "giraffe": ("a mammal", "a herbivore", "an animal"),
            "violin": ("a string instrument", "a musical instrument", "an object"),
            "carrot": ("a vegetable", "a plant", "food"),
        },
    ),
    "surroundings": (
        "{name}: where is it found? List other things that are seen around it.",
        {
            "giraffe": ("tall trees", "dry grass", "a savanna", "a waterhole"),
            "violin": ("a musician", "sheet music", "a stage", "a case"),
            "carrot": ("soil", "a garden", "a knife", "a cutting board"),
        },
    ),
}
"""Each topic's question, and the examples that are answered before it."""

_INSTRUCTION = "Answer each question with a short list: one to three words a line, and no sentences.\n\n"


@dataclass(frozen=True)
class Question:
    """One topic about one class."""

    topic: str
    name: str

    @property
    def messages(self) -> list[dict[str, str]]:
        """The examples as earlier turns of a chat, then the question."""
        template, examples = TOPICS[self.topic]
        turns = []
        for example, concepts in examples.items():
            turns.append({"role": "user", "content": template.format(name=example)})
            turns.append({"role": "assistant", "content": "\n".join(f"- {text}" for text in concepts)})
        turns.append({"role": "user", "content": template.format(name=self.name)})
        turns[0]["content"] = _INSTRUCTION + turns[0]["content"]
        return turns

    @property
    def key(self) -> str:
        return content_key(self.messages)


def asked_name(name: str) -> str:
    return in_words(display_name(name))


def questions_about(classes: Iterable[str]) -> list[Question]:
    """Every question once, topic by topic."""
    names = dict.fromkeys(map(asked_name, classes))
    return [Question(topic, name) for topic in TOPICS for name in names]
