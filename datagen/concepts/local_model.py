"""Answers from a transformers model in this process: greedy, in batches. Importing this needs no torch."""

import inspect
from collections.abc import Sequence
from typing import Any

from datagen.backbones.hub import ModelRef, fetch, read_json
from datagen.concepts.answers import Answer, finished_list
from datagen.concepts.prompts import Question
from datagen.errors import UserError
from datagen.text_encoders import load_tokenizer, loading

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
        from transformers import AutoModelForCausalLM

        check_generates(model)
        folder = fetch(model)
        with loading("language model", model.name):
            self.tokenizer = load_tokenizer(model.name, folder)
            loaded, report = AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=torch.float32 if device == "cpu" else "auto",
                trust_remote_code=False,
                output_loading_info=True,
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
        accepts = inspect.signature(self.model.forward).parameters
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepts else {}
        # transformers renamed the argument, and the output's field, within version 5.
        self._cache_name = "cache" if "cache" in accepts else "past_key_values"

    def encode(self, question: Question) -> list[int]:
        """The prompt's tokens. A model without a chat template gets the turns as paragraphs."""
        if not self.tokenizer.chat_template:
            ends = {"user": "\n", "assistant": "\n\n"}
            text = "".join(turn["content"] + ends[turn["role"]] for turn in question.messages)
            return self.tokenizer.encode(text + _OPENING)
        text = self.tokenizer.apply_chat_template(
            question.messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return self.tokenizer.encode(text + _OPENING, add_special_tokens=False)

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        """Answer one batch. A question leaves the batch as soon as its list is over."""
        import torch

        prompts = [self.encode(question) for question in questions]
        self._check_length(max(map(len, prompts)))
        written: list[list[int]] = [[] for _ in prompts]
        answers: dict[int, Answer] = {}
        rows = list(range(len(prompts)))
        with torch.inference_mode():
            tokens, mask, cache = self._read_shared_start(prompts)
            while rows:
                chosen, cache = self._step(tokens, mask, cache)
                for row, token in zip(rows, chosen.tolist(), strict=True):
                    written[row].append(token)
                    if answer := self._finished(written[row]):
                        answers[row] = answer
                going = [place for place, row in enumerate(rows) if row not in answers]
                if 0 < len(going) < len(rows):
                    cache.reorder_cache(torch.tensor(going, device=self.device))
                rows, tokens = [rows[place] for place in going], chosen[going, None]
                mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)
        return [answers[row] for row in range(len(prompts))]

    def _read_shared_start(self, prompts: list[list[int]]) -> tuple[Any, Any, Any]:
        """Run the tokens that all prompts open with once, and copy their keys and values to every row.

        Returns the other tokens [rows, longest], padded on the left, the mask over all, and the cache.
        """
        import torch

        limit = min(map(len, prompts)) - 1
        shared = next((at for at in range(limit) if len({prompt[at] for prompt in prompts}) > 1), limit)
        cache = None
        if shared:
            start = torch.tensor([prompts[0][:shared]], device=self.device)
            _, cache = self._step(start, torch.ones_like(start), None)
            cache.reorder_cache(torch.zeros(len(prompts), dtype=torch.long, device=self.device))
        longest = max(map(len, prompts))
        tokens = [[0] * (longest - len(prompt)) + prompt[shared:] for prompt in prompts]
        mask = [
            [1] * shared + [0] * (longest - len(prompt)) + [1] * (len(prompt) - shared) for prompt in prompts
        ]
        return torch.tensor(tokens, device=self.device), torch.tensor(mask, device=self.device), cache

    def _step(self, tokens: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        """The likeliest next token of each row, and the cache with `tokens` in it."""
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        output = self.model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            use_cache=True,
            **{self._cache_name: cache, **self._options},
        )
        if (cache := getattr(output, self._cache_name, None)) is None:
            raise UserError(f"{self.name!r} keeps no attention cache. Serve it, and give its `endpoint`.")
        return output.logits[:, -1].argmax(-1), cache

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
