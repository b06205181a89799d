"""Files and terminals as people have them."""

import json

import pytest

from datagen.concepts.files import read_concepts
from datagen.tables.words import parse_flag
from tests.commands import run_command


@pytest.mark.parametrize(("text", "value"), [("1.000000000000000000e+00", True), ("0E+00", False)])
def test_flags_as_numpy_saves_them(text, value):
    assert parse_flag(text) is value


def test_concepts_that_look_the_same_are_one(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"cup": ["un café", "un\xa0cafe\u0301\0", "Un café"]}))
    assert read_concepts(tmp_path / "c.json", ["cup"]).by_class == {"cup": ["un café", "Un café"]}


def test_an_ascii_terminal_gets_its_output():
    assert "MC? and its baselines" in run_command("sweep", "--list", PYTHONIOENCODING="ascii").stdout
