"""The reasoning that a model writes before its answer, and the marks that set the two apart."""

import re

_WORD = "(?:think|thinking|thought|thoughts|reason|reasoning|analysis|reflection|scratchpad)"
_OPENINGS = (
    rf"<(?:\w+:)?{_WORD}>",  # DeepSeek, Qwen and most others
    r"\[THINK\]",  # Magistral
    "◁think▷",  # Kimi
    r"<\|(?:begin_of_thought|start_thinking)\|>",  # OpenThinker, Command
    r"<\|channel\|?>(?:analysis|thought)",  # gpt-oss, Gemma
    "Here is my thought process:",  # Granite
)
_CLOSINGS = (
    rf"</(?:\w+:)?{_WORD}>",
    r"\[/THINK\]",
    "◁/think▷",
    r"<\|(?:end_of_thought|end_thinking)\|>",
    r"<\|channel\|>final<\|message\|>|assistantfinal|<channel\|>",
    "Here is my response:",
    r"(?<=\n)[#* ]*Final answer\**:\**",  # A model that reasons in plain prose
)
_OPENING, _CLOSING = (re.compile("|".join(marks), re.IGNORECASE) for marks in (_OPENINGS, _CLOSINGS))
_WRAPPER = re.compile(r"</?(?:answer|response|output)>|<\|\w+\|>", re.IGNORECASE)
_LAST_TAG = re.compile(rf"<((?:\w+:)?{_WORD})>\s*\Z", re.IGNORECASE)


def after_reasoning(text: str) -> str:
    """What follows the last closing mark, up to any reasoning that begins there and never ends.

    The opening mark may be missing: many chat templates put it into the prompt, so the model never writes it.
    """
    answer = _OPENING.split(_CLOSING.split(text)[-1])[0]
    return _WRAPPER.sub("", answer)


def has_ended_reasoning(text: str) -> bool:
    return _CLOSING.search(text) is not None


def has_reasoning(text: str) -> bool:
    return has_ended_reasoning(text) or _OPENING.search(text) is not None


def closing_for(prompt: str) -> str:
    """The text that ends the reasoning which a chat template has begun. Most begin none, and get ""."""
    opened = _LAST_TAG.search(prompt)
    return f"\n</{opened[1]}>\n\n" if opened else ""
