"""Answers from a transformers model in this process: greedy, in batches. Importing this needs no torch."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from datagen.common.errors import UserError
from datagen.concepts.answers import Answer, AnswerCache, finished_list
from datagen.concepts.prompts import Question
from datagen.concepts.reasoning import closing_for
from datagen.features.backbones.hub import TOKENIZERS, ModelRef, fetch, read_json
from datagen.features.text_encoders import load_tokenizer, loading

BATCH = 16
_OPENING = "-"
"""Put into the model's mouth, so that it starts the list with no preamble."""


def check_generates(model: ModelRef) -> None:
    """Refuse a model that cannot write text, from its config alone."""
    config = read_json(fetch(model, weights=False) / "config.json")
    heads = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
    writes = any(name.endswith(heads) for name in config.get("architectures") or ())
    if not writes or config.get("is_encoder_decoder"):
        raise UserError(
            f"{model.name!r} is not a causal language model, so it cannot propose concepts. "
            "Choose one such as 'HuggingFaceTB/SmolLM2-360M-Instruct'."
        )


def begins_in_reasoning(model: ModelRef) -> bool:
    """Whether the model's chat template begins reasoning even when it is told not to."""
    with loading("language model", model.name):
        tokenizer = load_tokenizer(model.name, fetch(model, needing=TOKENIZERS))
    return bool(tokenizer.chat_template and closing_for(_chat(tokenizer, Question("features", "chair"))))


def _chat(tokenizer: Any, question: Question) -> str:
    return tokenizer.apply_chat_template(
        question.messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )


def batches(questions: Sequence[Question]) -> list[list[Question]]:
    """Fixed runs of questions on one topic, which therefore share their examples."""
    topics: dict[str, list[Question]] = {}
    for question in questions:
        topics.setdefault(question.topic, []).append(question)
    return [run[start : start + BATCH] for run in topics.values() for start in range(0, len(run), BATCH)]


class LocalModel:
    """A causal language model: float32 on a CPU, and in the precision of its weights on a GPU."""

    def __init__(self, model: ModelRef, max_tokens: int, device: str = "cpu") -> None:
        import torch
        from transformers import AutoModelForCausalLM, GenerationConfig

        check_generates(model)
        folder = fetch(model, needing=TOKENIZERS)
        with loading("language model", model.name):
            self.tokenizer = load_tokenizer(model.name, folder)
            dtype = torch.float32 if device == "cpu" else "auto"
            loaded, report = AutoModelForCausalLM.from_pretrained(
                folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
            )
        if report["missing_keys"]:
            raise UserError(
                f"The weights of the language model {model.name!r} lack {min(report['missing_keys'])!r}, "
                "which would stay random. Choose a model whose weights match its config."
            )
        self.model = loaded.to(device).eval()
        self.name, self.max_tokens, self.device = model.name, max_tokens, device
        ends = self.model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}
        # A model's own settings, such as sampling or a repetition penalty, would change the answers.
        self.model.generation_config = GenerationConfig(max_new_tokens=max_tokens)
        # transformers renamed the argument, and the output's field, within version 5.
        accepts = inspect.signature(self.model.forward).parameters
        self._cache_name = "cache" if "cache" in accepts else "past_key_values"

    def encode(self, question: Question) -> list[int]:
        """The prompt's tokens. A model without a chat template gets the turns as paragraphs."""
        if not self.tokenizer.chat_template:
            ends = {"user": "\n", "assistant": "\n\n"}
            text = "".join(turn["content"] + ends[turn["role"]] for turn in question.messages)
            return self.tokenizer.encode(text + _OPENING)
        text = _chat(self.tokenizer, question)
        return self.tokenizer.encode(text + closing_for(text) + _OPENING, add_special_tokens=False)

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        """Answer one batch. It ends as soon as every list is over."""
        import torch

        prompts = [self.encode(question) for question in questions]
        longest, limit = max(map(len, prompts)), min(map(len, prompts)) - 1
        self._check_length(longest)
        shared = next((at for at in range(limit) if len({prompt[at] for prompt in prompts}) > 1), limit)
        # The padding follows the shared start, which so has the same place in every row.
        rows = [prompt[:shared] + [-1] * (longest - len(prompt)) + prompt[shared:] for prompt in prompts]
        tokens = torch.tensor(rows, device=self.device)
        answers: dict[int, Answer] = {}

        def over(so_far: Any, *_: Any, **__: Any) -> Any:
            for row, written in enumerate(so_far[:, longest:].tolist()):
                if row not in answers and (answer := self._finished(written)):
                    answers[row] = answer
            return torch.tensor([row in answers for row in range(len(rows))], device=self.device)

        with torch.inference_mode():
            cache = {self._cache_name: self._read_once(tokens[:, :shared])} if shared else {}
            mask = (tokens >= 0).long()
            self.model.generate(tokens * mask, attention_mask=mask, stopping_criteria=[over], **cache)
        return [answers[row] for row in range(len(rows))]

    def _read_once(self, start: Any) -> Any:
        """The attention cache for `start` [rows, tokens]. The rows are alike, so one is run and copied."""
        output = self.model(input_ids=start[:1], use_cache=True)
        if (cache := getattr(output, self._cache_name, None)) is None:
            raise UserError(f"{self.name!r} keeps no attention cache. Serve it, and give its `endpoint`.")
        cache.reorder_cache(start.new_zeros(len(start)))
        return cache

    def _finished(self, tokens: list[int]) -> Answer | None:
        # Decoding the opening with the rest keeps the space that some tokenizers strip from a first word.
        opening = self.tokenizer.encode(_OPENING, add_special_tokens=False)
        ended = tokens[-1] in self._ends
        text = self.tokenizer.decode(opening + (tokens[:-1] if ended else tokens), skip_special_tokens=True)
        text = text.lstrip()
        if (whole := finished_list(text)) is not None:
            return Answer(whole)
        return Answer(text, truncated=not ended) if ended or len(tokens) >= self.max_tokens else None

    def _check_length(self, prompt: int) -> None:
        limit = getattr(self.model.config, "max_position_embeddings", None)
        if limit and prompt + self.max_tokens > limit:
            raise UserError(
                f"{self.name!r} takes {limit} tokens, but a prompt has {prompt} and its answer up to "
                f"{self.max_tokens}. Lower `max_tokens`, shorten the class names, or choose another model."
            )


@dataclass
class AskLocalModel:
    """An actor's work. It answers a batch whole, even if part is cached, so a resumed run computes the same."""

    batches: Sequence[Sequence[Question]]
    cache: AnswerCache
    model: ModelRef
    max_tokens: int
    device: str

    @cached_property
    def _loaded(self) -> LocalModel:
        import torch

        torch.set_num_threads(1)
        return LocalModel(self.model, self.max_tokens, self.device)

    def __call__(self, item: int) -> None:
        batch = self.batches[item]
        for question, answer in zip(batch, self._loaded.answer(batch), strict=True):
            if not self.cache.get(question):
                self.cache.put(question, answer)
