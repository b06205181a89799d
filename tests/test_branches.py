import pytest

from scripts.branches import problems

SETTINGS = """
[tool.mypy]
files = ["source"]

[tool.branches]
limit = 3
"""

# One for the function itself, and one for each of the loop, the condition and the `or`.
FOUR = "def f(xs, y):\n    return [x if y else 0 for x in xs or ()]\n"
THREE = "def f(xs, y):\n    return [x if y else 0 for x in xs]\n"


def indented(source):
    return "".join("    " + line for line in source.splitlines(keepends=True))


def problems_of(folder, source):
    (folder / "pyproject.toml").write_text(SETTINGS)
    (folder / "source").mkdir()
    (folder / "source" / "a.py").write_text(source)
    return list(problems(folder))


def test_a_function_at_the_limit_passes(tmp_path):
    assert problems_of(tmp_path, THREE) == []


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (FOUR, 1),
        ("class A:\n" + indented(FOUR), 2),
        ("def outer():\n" + indented(FOUR), 2),
        ("class A:\n" + indented("class B:\n" + indented(FOUR)), 3),
    ],
)
def test_a_function_over_the_limit_is_named_wherever_it_is_defined(tmp_path, source, line):
    assert problems_of(tmp_path, source) == [f"source/a.py:{line}: f has 4 branches, and the limit is 3."]
