import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.concepts.answers import Answer, finished_list
from datagen.concepts.prompts import questions_about


@pytest.mark.parametrize(
    "text",
    [
        "- thick fur\n- a tail",
        "-thick fur\r\n-a tail\r\n",
        "Sure! Here they are:\n\n1. Thick fur.\n2) A tail\n\nI hope that helps!",
        "* **Thick fur**: keeps it warm\n* **A tail** (short)",
        "- Body:\n  • thick  fur\n  • a tail - very short\n- thick fur\n- \n- ...",
        "<think>\n- claws?\n</think>\nthick fur\na tail",
        '```json\n[\n"thick fur",\n"a tail"\n]\n```',
        "Features: thick fur, a tail",
    ],
)
def test_lists_as_models_write_them(text):
    assert Answer(text).concepts == ["thick fur", "a tail"]


@pytest.mark.parametrize(
    ("answer", "concepts"),
    [
        (Answer("- fur\n- a ta", truncated=True), ["fur"]),
        (Answer("- fur\n- a tail\n", truncated=True), ["fur", "a tail"]),
        (Answer("Here you are\n- fu", truncated=True), []),
        (Answer("<think>\n- fur\n- a tail\n", truncated=True), []),
        (Answer("I do not know."), []),
        (Answer("- red, green or gold\n- 4 legs\n- well-fed"), ["red, green or gold", "4 legs", "well-fed"]),
        (Answer("\n".join(f"- {letter}" for letter in "abcdefghij")), list("abcdefgh")),
    ],
)
def test_what_is_left_out(answer, concepts):
    assert answer.concepts == concepts


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<think>", "</think>"),
        ("<Thinking>", "</Thinking><answer>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
        ("Here is my thought process:", "Here is my response:"),
        ("Let me see.", "**Final answer:**"),
    ],
)
def test_reasoning_gives_no_concept_with_or_without_its_opening(opening, closing):
    thoughts = "\n- giraffe had five items\n- so should this\n"
    for start in (opening, ""):
        assert Answer(f"{start}{thoughts}{closing}- fur\n- paws").concepts == ["fur", "paws"]
        assert Answer(f"{start}{thoughts}{closing}- fur\n- pa", truncated=True).concepts == ["fur"]
    assert Answer(f"{opening}{thoughts}", truncated=True).concepts == []


@pytest.mark.parametrize(
    ("cut", "concepts"),
    [
        ("Okay, the user asks about a cat.\n- giraffe had five items\n- so", []),
        ("Okay, so\ngiraffe had five items\nand", []),
        ("Thinking Process:\n\n1. Read the request\n2. Li", []),
        ("1. **Read the request**\n    * Subject is a cat\n2. Li", []),
        ("Sure! Here they are:\n\n1. Fur\n2. Pa", ["fur"]),
    ],
)
def test_a_cut_answer_without_marks_counts_only_if_it_is_a_bare_list(cut, concepts):
    assert Answer(cut, truncated=True).concepts == concepts


@pytest.mark.parametrize(
    ("text", "finished"),
    [
        ("- a", None),
        ("- a\n", None),
        ("- a\n- a", None),
        ("- a\n- b\n- a\n", "- a\n- b"),
        ("- a\n\n", "- a"),
        ("- a\nThese", "- a"),
        ("-1\n-2\n-3\n-4\n-5\n-6\n-7\n-8\n", "-1\n-2\n-3\n-4\n-5\n-6\n-7\n-8"),
    ],
)
def test_where_a_list_ends(text, finished):
    assert finished_list(text) == finished


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("-*1.: \n\r,(aB\0\ud800"), st.booleans())
def test_any_text_gives_clean_concepts(text, truncated):
    for concept in Answer(text, truncated).concepts:
        assert concept and concept == concept.strip().lower() and concept.isprintable()


def test_three_questions_for_each_readable_name():
    questions = questions_about(["001.Sea_Gull", "Sea Gull", "{odd}"])
    assert [question.name for question in questions] == ["Sea Gull", "{odd}"] * 3
    assert len({question.key for question in questions}) == 6
