"""Files as people write them give the clean result, or an error that names the line."""

import contextlib
import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from datagen.common.errors import UserError
from datagen.files.text import parse_value, read_json, read_text, read_yaml
from datagen.tables.rows import read_rows
from datagen.tables.words import parse_flag

quick = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "café notes.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(write, encoding, newline):
    assert read_text(write(f"crème{newline}b".encode(encoding))) == "crème\nb"


def test_unreadable_files(write, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        read_text(tmp_path / "absent")
    with pytest.raises(UserError, match="is a folder"):
        read_text(tmp_path)
    with pytest.raises(UserError, match=r"line 2.*Save the file as UTF-8"):
        read_text(write("a\ncrème".encode("latin-1")))
    with pytest.raises(UserError, match="not a text file"):
        read_text(write(b"RIFF\0\0"))
    with pytest.raises(UserError, match="is a zip archive"):
        read_text(write(b"PK\3\4\0\0"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("010", 10),
        ("0x1F", 31),
        ("-.inf", float("-inf")),
        ("no", "no"),
        ("True", True),
        ("~", None),
        ("", None),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("1:30", "1:30"),
        ("2024-01-01", "2024-01-01"),
        ("[1, a]", [1, "a"]),
        ("{1: a, null: b}", {"1": "a", "null": "b"}),
    ],
)
def test_yaml_1_2_values(text, value):
    assert parse_value(text) == value
    assert type(parse_value(text)) is type(value)


def test_strings_keeps_every_scalar(write):
    assert read_yaml(write("null: [null, 007, true]"), strings=True).data == {"null": ["null", "007", "true"]}


def test_merges_prefer_own_keys_then_earlier_maps(write):
    data = read_yaml(write("a: &a {x: 1, y: [1]}\nb: &b {x: 2, z: 2}\nc: {z: 3, <<: [*a, *b]}")).data
    assert data["c"] == {"x": 1, "y": [1], "z": 3}
    assert data["c"]["y"] is not data["a"]["y"]


def test_where_gives_the_nearest_line(write):
    path = write("# title\na:\n  - 1\n  - b: 2\n    c: 3\n")
    document = read_yaml(path)
    assert document.where("a", 1, "c") == f"{path}, line 5"
    assert document.where("a", 1, "absent", 0) == f"{path}, line 4"
    assert document.where("a") == f"{path}, line 2"


ALIAS_GROWTH = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
ALIAS_DEPTH = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(120))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: duplicate key 'a' .first on line 1"),
        ("a:\n\t- 1", "line 2: invalid YAML"),
        ("a: *b", "needs a complete &b"),
        ("a: &a [*a]", "needs a complete &a"),
        ("a: !!python/name:len x", "tag .* is not supported"),
        ("a: {<<: 1}", "merges maps only"),
        ("[a]: 1", "key must be a name"),
        ("a: 1\n---\nb: 2", "second document"),
        pytest.param("[" * 150 + "]" * 150, "nested more than 100", id="brackets"),
        pytest.param(ALIAS_DEPTH, "nested more than 100", id="deep aliases"),
        pytest.param(ALIAS_GROWTH, "over 1,000,000 values", id="growing aliases"),
    ],
)
def test_bad_yaml(write, text, message):
    with pytest.raises(UserError, match=message):
        read_yaml(write(text))


def test_json(write):
    assert read_json(write('{"é": [1]}'.encode("utf-16"))) == {"é": [1]}
    with pytest.raises(UserError, match="line 3: duplicate key 'a'"):
        read_json(write('{"a": {"a": "}"},\n"b": "a",\n"a": 2}'))
    with pytest.raises(UserError, match="line 2: invalid JSON"):
        read_json(write('{"a": 1,\n}'))
    with pytest.raises(UserError, match="nested too deep"):
        read_json(write("[" * 100_000))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_table_with_title_and_empty_rows(write, delimiter):
    text = 'My birds, 2024\n\nFile| LABEL |Note\n||\na\\1.png|1|"x, y; z"\n\nb.png|0\n'
    rows = read_rows(write(text.replace("|", delimiter)), ["file", "label"])
    assert [(row.line, row.cells) for row in rows] == [
        (5, {"file": "a\\1.png", "label": "1", "note": "x, y; z"}),
        (7, {"file": "b.png", "label": "0", "note": ""}),
    ]


def test_table_without_required_columns(write):
    assert read_rows(write("Birds\nclass;concept\ngull;white, grey\n"), [])[0].cells == {
        "class": "gull",
        "concept": "white, grey",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('"file,label\n', "line 1.*unclosed quote"),
        ("file,lable\n", "line 1: the header needs a column 'label'.*'lable'"),
        ("file,label,Label\n", "duplicate column 'label'"),
        ("file,label\na,1,2\n", "line 2: 3 cells under 2 columns"),
        ('file,label\n"a,1\nb,0\n', "line 2.*unclosed quote"),
    ],
)
def test_bad_table(write, text, message):
    with pytest.raises(UserError, match=message):
        read_rows(write(text), ["file", "label"])


def test_flags():
    assert all(map(parse_flag, ["TRUE", " 1", "1.0", "1,0", "yes"]))
    assert not any(map(parse_flag, ["False", "0", "0.00", "no"]))
    with pytest.raises(UserError, match="line 3: '2' is neither"):
        parse_flag("2", "line 3")


def test_public_files_read_as_pyyaml_reads_them():
    path = Path(os.environ.get("ORCHESTRATOR_TEST_DATA", ""), "kandy-curricula", "medium.yml")
    if not path.is_file():
        pytest.skip("ORCHESTRATOR_TEST_DATA has no kandy-curricula")
    assert read_yaml(path).data == yaml.safe_load(path.read_text())


@quick
@given(st.binary(max_size=30) | st.text("ab1 \n\t,;:-[]{}&*!<>|?#%'\"\\é", max_size=30))
def test_any_input_gives_a_result_or_a_user_error(write, content):
    path = write(content)
    for read in (read_yaml, read_json, lambda path: read_rows(path, ["a"])):
        with contextlib.suppress(UserError):
            read(path)


words = st.text("abé 1:#'", max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@quick
@given(values)
def test_json_text_reads_back_as_json_and_as_yaml(write, value):
    path = write(json.dumps(value))
    assert read_json(path) == value
    assert read_yaml(path).data == value
