import pytest
import torch

from datagen.common.errors import UserError
from datagen.concepts.answers import Answer, AnswerCache
from datagen.concepts.local_model import AskLocalModel, LocalModel, batches, begins_in_reasoning
from datagen.concepts.prompts import Question, questions_about
from datagen.features.backbones.hub import resolve
from datagen.storage.folder import Folder
from tests.tiny_text_models import CHAT_TEMPLATE, save_tokenizer, tiny_bert, tiny_causal_lm

QUESTIONS = [
    Question("superclasses", name) for name in ("ox", "aquarium fish", "bear", "bee", "pickup truck")
]


@pytest.fixture(autouse=True)
def one_thread():
    """As in an actor. More threads only slow a model this small down."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return resolve(str(tiny_causal_lm(tmp_path_factory.mktemp("lm"))))


@pytest.mark.parametrize("chat", [True, False])
def test_a_batch_on_a_shared_cache_equals_transformers_one_by_one(tmp_path, chat):
    local = LocalModel(resolve(str(tiny_causal_lm(tmp_path, chat=chat))), 40)
    answers = local.answer(QUESTIONS)
    for question, answer in zip(QUESTIONS, answers, strict=True):
        prompt = torch.tensor([local.encode(question)])
        tokens = local.model.generate(prompt, do_sample=False, max_new_tokens=40)[0, prompt.shape[1] - 1 :]
        expected = local.tokenizer.decode(tokens, skip_special_tokens=True)
        assert expected == answer.text if answer.truncated else expected.startswith(answer.text + "\n")
    # Some lists ended early, and others went on.
    assert len({len(answer.text) for answer in answers}) > 2
    assert len({answer.text for answer in answers}) == 5
    assert local.answer(QUESTIONS[:1]) == answers[:1]


def test_a_models_own_generation_settings_change_no_answer(tiny, tmp_path):
    settings = '{"eos_token_id": 2, "do_sample": true, "repetition_penalty": 5.0, "num_beams": 2}'
    (tiny_causal_lm(tmp_path) / "generation_config.json").write_text(settings)
    assert LocalModel(resolve(str(tmp_path)), 20).answer(QUESTIONS) == LocalModel(tiny, 20).answer(QUESTIONS)


def test_an_answer_that_runs_out_of_tokens_says_so(tiny):
    short, long = (LocalModel(tiny, tokens).answer(QUESTIONS) for tokens in (2, 96))
    assert all(
        cut.truncated and whole.text.startswith(cut.text) for cut, whole in zip(short, long, strict=True)
    )
    assert not all(answer.truncated for answer in long)


def test_batches_keep_to_one_topic():
    runs = batches(questions_about(f"class {number}" for number in range(20)))
    assert [len(run) for run in runs] == [16, 4] * 3
    assert all(len({question.topic for question in run}) == 1 for run in runs)


def test_a_cached_answer_stays(tiny, tmp_path):
    cache = AnswerCache(Folder(tmp_path))
    cache.put(QUESTIONS[0], Answer("- horns"))
    AskLocalModel([QUESTIONS], cache, tiny, 96, "cpu")(0)
    assert cache.get(QUESTIONS[0]) == Answer("- horns")
    assert cache.missing(QUESTIONS) == []


def test_unsuitable_models_are_refused(tiny, tmp_path):
    with pytest.raises(UserError, match="not a causal language model"):
        LocalModel(resolve(str(tiny_bert(tmp_path))), 40)
    with pytest.raises(UserError, match="takes 4096 tokens"):
        LocalModel(tiny, 4000).answer(QUESTIONS)


def test_reasoning_that_the_template_begins_is_ended_before_the_list(tmp_path, tiny):
    template = CHAT_TEMPLATE.replace("assistant\n", "assistant\n<think>\n")
    model = resolve(str(save_tokenizer(tiny_causal_lm(tmp_path), wrap=False, chat_template=template)))
    local = LocalModel(model, 40)
    ending = local.tokenizer.encode("<think>\n\n</think>\n\n-")
    assert local.encode(QUESTIONS[0])[-len(ending) :] == ending
    assert begins_in_reasoning(model) and not begins_in_reasoning(tiny)
