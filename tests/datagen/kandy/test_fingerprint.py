"""The key of generated data follows the samples, and the key that release 0.1.0 gave them is still known."""

import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import pytest

from datagen.kandy import fingerprint, source
from datagen.kandy.config import Config
from datagen.kandy.curriculum import Task
from datagen.kandy.fingerprint import without_layout
from datagen.kandy.rules import background_knowledge
from datagen.kandy.source import KandySource
from datagen.kandy.template import ListOperation, OpenLeaf, OpenNode
from datagen.prolog import engine as prolog
from tests.kandy_folders import CURRICULUM

SMALL = {"seed": 3, "tasks": 4, "train_size": 8, "val_size": 4, "test_size": 0}
OWN_CONFIG = """
colors: {Red: "#800000", bleu_pâle: "#8080ff", blue: navy}
sizes: [{tiny: 4}]
h_sigma: 0
seed: 7
background_knowledge: bg.pl
"""
OWN_BACKGROUND = "% It's mine.\ncontains(C, X) :- arg(1, C, L), member(X, L).\n"


def key_of(source):
    return source.describe().fingerprint


@pytest.mark.parametrize(
    ("curriculum", "options", "expected"),
    [
        ("kandy1", {}, "d1254bd984bd4d90"),
        ("kandy2", {}, "fe12aab3603d7ae6"),
        ("kandy2", SMALL, "5ffa26cca9970e67"),
        (str(CURRICULUM), {}, "c13ca47566f6a8fb"),
    ],
    ids=["kandy1", "kandy2", "small", "example"],
)
def test_pinned_keys(curriculum, options, expected):
    assert key_of(KandySource(curriculum, **options)) == expected


@pytest.mark.parametrize(
    ("name", "config", "expected"),
    [
        ("medium.yml", None, "610da6fe746e4667"),
        ("hard.yml", None, "86ab43633f559d55"),
        ("hard.yml", "config.yml", "1c480c53b3e51255"),
    ],
)
def test_pinned_keys_of_the_public_curricula(name, config, expected):
    folder = Path(os.environ.get("ORCHESTRATOR_TEST_DATA", ""), "kandy-curricula")
    if not folder.is_dir():
        pytest.skip("ORCHESTRATOR_TEST_DATA has no kandy-curricula")
    assert key_of(KandySource(str(folder / name), config=config and str(folder / config))) == expected


def test_own_background_knowledge(tmp_path):
    def key_with(background):
        (tmp_path / "config.yml").write_text(OWN_CONFIG, encoding="utf-8")
        (tmp_path / "bg.pl").write_text(background)
        return key_of(KandySource(str(CURRICULUM), config=str(tmp_path / "config.yml")))

    assert key_with(OWN_BACKGROUND) == "b65cb2148b47f14e"
    assert key_with("contains(C,X):-\n\targ(1,C,L), /* any */ member(X,L).") == "b65cb2148b47f14e"
    assert key_with(OWN_BACKGROUND.replace("member", "memberchk")) != "b65cb2148b47f14e"


def test_every_setting_changes_the_key(source_of):
    def stack(operator, **parameters):
        return {"negative_set": [{"stack": [{operator: {**parameters, "list": [{"color": "blue"}]}}]}]}

    changes = [
        *({key: True} for key in ("noisy_color", "noisy_size", "line_concepts")),
        *({key: 0.1} for key in ("gamma", "beta", "train_split", "val_split")),
        *({"positive_rule": rule} for rule in (None, "valid(_).", "valid('a b').", "valid('a  b').")),
        *({"positive_set": [{name: [{"color": "red"}]}]} for name in ("in", "grid")),
        *(stack(name, n=n) for name in ("repeat", "repeat_before", "sample") for n in (1, 2)),
        {"name": "other"},
        {"samples": 16},
    ]
    configs = [
        *(f"{key}: 1" for key in ("seed", "padding", "size_noise", "h_sigma", "s_sigma", "v_sigma")),
        *("canvas_size: [224, 100]", "bg_color: black", "colors: {red: red}", "colors: {red: pink}"),
        *("sizes: {large: 25, small: 10}", "sizes: {small: 10, large: 24}"),
    ]
    found = [key_of(source_of(change)) for change in changes]
    found += [key_of(source_of(config=config)) for config in configs]
    found += [key_of(source_of(**options)) for options in ({}, {"seed": 1}, {"test_size": 4})]
    assert len(set(found)) == len(found)


def test_the_layout_of_files_and_spelling_out_defaults_do_not(source_of, tmp_path):
    rule = "% It's red.\nvalid(C):-\n  contains(C,X),\n  extract_color(X,red). /* done */"
    first = source_of().describe().fingerprint
    edited = source_of({"positive_rule": rule, "gamma": 1, "noisy_size": "off"}, config="padding: 3.0")
    assert edited.describe().fingerprint == first
    copy = tmp_path / "copy.yml"
    text = "# Mine\n\n" + edited.path.read_text().replace("color: red", "color: Red")
    copy.write_text(text, "utf-16", newline="\r\n")
    assert KandySource(str(copy)).describe().fingerprint == first


def test_class_names_do_not():
    names = {kind: kind.__name__ for kind in (Task, Config, OpenLeaf, OpenNode, ListOperation)}
    try:
        for kind in names:
            kind.__name__ = kind.__qualname__ = "Renamed"
        assert key_of(KandySource("kandy2", **SMALL)) == "5ffa26cca9970e67"
    finally:
        for kind, name in names.items():
            kind.__name__ = kind.__qualname__ = name


@pytest.mark.parametrize("part", ["config", "task"])
def test_a_new_field_counts_only_away_from_its_default(source_of, part):
    def key_with(**values):
        old = plan.config if part == "config" else plan.tasks[0]

        @dataclass(frozen=True, kw_only=True)
        class Later(type(old)):
            blur: float = 0.0
            textures: list = field(default_factory=list)

        new = Later(**{option.name: getattr(old, option.name) for option in fields(old)}, **values)
        later = source_of()
        later._plan = replace(plan, config=new) if part == "config" else replace(plan, tasks=[new])
        return key_of(later)

    plan, before = source_of()._plan, key_of(source_of())
    assert key_with() == before
    for values in ({"blur": 0.5}, {"textures": ["wood"]}):
        new = key_with(**values)
        assert new != before


def test_only_the_clauses_of_the_vocabulary_count(source_of, monkeypatch):
    def key_with(text):
        monkeypatch.setattr(fingerprint, "background_knowledge", lambda _: text)
        return key_of(source_of())

    vocabulary, before = background_knowledge(Config()), key_of(source_of())
    assert key_with(vocabulary.replace("% Leaves", "/* Objects' */").replace(" :- ", ":-\n\t")) == before
    new = key_with(vocabulary.replace("A < B", "A =< B"))
    assert new != before


def test_a_new_generator_shares_no_data(source_of, monkeypatch):
    before = key_of(source_of())
    monkeypatch.setattr(source, "GENERATOR_VERSION", 2)
    new = key_of(source_of())
    assert new != before


def terms(text):
    """The clauses as SWI-Prolog reads them."""
    read = "findall(T, (repeat, read(S, T), (T == end_of_file -> !, fail ; true)), L), numbervars(L, 0, _)"
    goal = f"findall(R, (open_string({prolog.quote(text)}, S), {read}, format(atom(R), '~k', [L])), [Reply])"
    return prolog.ask(goal, 20)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("a(X):-b(X),c.", "a( X ) :- % it's\n  b(X) , /* \"x */ c .% end", True),
        ("a(N, M) :- M is N-1+(2).", "a(N, M) :- M is N - 1 + (2).", True),
        ("a(X):-(b;c).", "a(X) :- ( b ; c ).", True),
        ("a(0''', 1). % it's", "a(0''',1).", True),
        ("a(0'\", 16'FF, 0'\\'). % \"", "a(0'\",16'FF,0'\\').", True),
        (r"a('\x41\', b). % '", r"a('\x41\',b).", True),
        ("a('x y').", "a('x  y').", False),
        ('a("%", b).', 'a("%", c).', False),
        ("a(`/* b */`).", "a(`/* c */`).", False),
        (r"a('it\'s % b').", r"a('it\'s % c').", False),
        ("a('it''s % b').", "a('it''s % c').", False),
        ("a(0'%, b).", "a(0'%, c).", False),
        ("a(0' , b).", "a(0'\t, b).", False),
        ("a(+/*, b, */).", "a(+/*, c, */).", False),
        ("a(-1).", "a(- 1).", False),
        ("a :- \\+(b, c).", "a :- \\+ (b, c).", False),
        ("a(1.5e-3).", "a(1.5e3).", False),
        ("/* /* */ % */ a.\nb.", "/* /* */ % */ c.\nb.", False),
    ],
)
def test_prolog_texts_are_alike_when_prolog_reads_them_alike(one, other, same):
    assert (without_layout(one) == without_layout(other)) is same
    assert (terms(one) == terms(other)) is same
    assert terms(without_layout(one)) == terms(one)
