"""Tiny randomly initialised text models with tokenizers, saved as local folders."""

import string
from pathlib import Path

import torch

from tests.tiny_models import save_transformers, tiny_clip, tiny_flava

_TOWER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
LETTERS = " \n-" + string.ascii_lowercase + string.digits + ".,:?'"
VOCABULARY = [*_SPECIAL.values(), *LETTERS, "\n- "]
CHAT_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def save_tokenizer(folder: Path, *, wrap: bool = True, chat_template: str | None = None) -> Path:
    """One token for each letter, in lower case. With `wrap`, between a start and an end token."""
    from tokenizers import Tokenizer, decoders, models, normalizers, processors
    from transformers import PreTrainedTokenizerFast

    letters = Tokenizer(models.BPE({token: i for i, token in enumerate(VOCABULARY)}, [], unk_token="<unk>"))
    letters.normalizer = normalizers.Lowercase()
    letters.decoder = decoders.Fuse()
    if wrap:
        letters.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=letters, **_SPECIAL)
    tokenizer.chat_template = chat_template
    tokenizer.save_pretrained(folder)
    return folder


def _build(model_class, config):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return model_class(config)


def tiny_bert(folder: Path) -> Path:
    """BERT, 16 wide."""
    from transformers import BertConfig, BertModel

    config = BertConfig(**_TOWER, vocab_size=len(VOCABULARY), max_position_embeddings=64, pad_token_id=1)
    model = _build(BertModel, config)
    # What all texts share is kept small, or the filters would find them all alike.
    model.embeddings.token_type_embeddings.weight.data.zero_()
    model.embeddings.position_embeddings.weight.data *= 0.2
    model.save_pretrained(folder)
    return save_tokenizer(folder)


def tiny_clip_with_text(folder: Path) -> Path:
    """CLIP for 32 px with a tokenizer. Both towers are 16 wide, and the shared space 12."""
    from transformers import CLIPConfig

    tiny_clip(folder)
    config = CLIPConfig.from_pretrained(folder)
    # With an end token of 2, transformers takes the highest id for the end, as in OpenAI's vocabulary.
    config.text_config.eos_token_id = 63
    config.save_pretrained(folder)
    return _end_with_highest_id(save_tokenizer(folder))


def _end_with_highest_id(folder: Path) -> Path:
    from tokenizers import Tokenizer, processors

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens([f"<{i}>" for i in range(len(VOCABULARY), 64)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A <63>", special_tokens=[("<s>", 0), ("<63>", 63)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def tiny_flava_with_text(folder: Path) -> Path:
    """FLAVA for 32 px with a tokenizer. Both towers are 16 wide, and the shared space 12."""
    return save_tokenizer(tiny_flava(folder))


def tiny_causal_lm(folder: Path, *, chat: bool = True) -> Path:
    """A Llama, 16 wide, that answers with lists of nonsense words which depend on the question."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        **_TOWER,
        vocab_size=len(VOCABULARY),
        max_position_embeddings=4096,
        bos_token_id=0,
        pad_token_id=1,
        eos_token_id=2,
        initializer_range=0.5,
    )
    model = _build(LlamaForCausalLM, config)
    # Only letters and the start of an item can win: every other token's logit is zero.
    spoken = [VOCABULARY.index(token) for token in (*string.ascii_lowercase, "\n- ")]
    model.lm_head.weight.data[spoken[-1]] *= 1.6
    model.lm_head.weight.data[[i for i in range(len(VOCABULARY)) if i not in spoken]] = 0
    model.save_pretrained(folder)
    return save_tokenizer(folder, wrap=False, chat_template=CHAT_TEMPLATE if chat else None)


def tiny_pair(folder: Path, kind: str) -> Path:
    """Another image-text model for 32 px, with a tokenizer. SigLIP's space is 16 wide, and the others' 12."""
    import transformers

    text, image = (
        {**_TOWER, "vocab_size": 64, "max_position_embeddings": 40},
        {**_TOWER, "image_size": 32, "patch_size": 8},
    )
    if kind == "dual":
        towers = transformers.ViTConfig(**image), transformers.BertConfig(**text)
        config = transformers.VisionTextDualEncoderConfig.from_vision_text_configs(*towers, projection_dim=12)
    else:
        more = {} if kind == "siglip" else {"projection_dim": 12}
        config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=image, **more)
    return save_tokenizer(save_transformers(folder, config))


def tiny_detector(folder: Path, kind: str = "owlvit") -> Path:
    """OWL-ViT or OWLv2 for 32 px, which proposes 16 boxes."""
    import transformers

    text = {
        **_TOWER,
        "vocab_size": len(VOCABULARY),
        "max_position_embeddings": 32,
        "bos_token_id": 0,
        "eos_token_id": 2,
    }
    image = {**_TOWER, "image_size": 32, "patch_size": 8}
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=image, projection_dim=16)
    model = _build(transformers.AutoModelForZeroShotObjectDetection.from_config, config)
    for layer in (model.box_head.dense2, model.class_head.logit_shift, model.class_head.logit_scale):
        layer.weight.data *= 1e-3 / layer.weight.data.std()  # Boxes then stay near their patches.
    model.save_pretrained(folder)
    letters = save_tokenizer(
        folder / "letters", wrap=False
    )  # The model takes a prompt that starts with 0 for padding.
    tokenizer = transformers.AutoTokenizer.from_pretrained(letters, model_max_length=32)
    name = {"owlvit": "OwlViT", "owlv2": "Owlv2"}[kind]
    images = getattr(transformers, f"{name}ImageProcessor")(size={"height": 32, "width": 32})
    getattr(transformers, f"{name}Processor")(images, tokenizer).save_pretrained(folder)
    return folder
