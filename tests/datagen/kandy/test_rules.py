"""The Prolog vocabulary, the guards around a rule, and the life of the Prolog process."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import datagen
from datagen.common.errors import UserError
from datagen.kandy.config import Config
from datagen.kandy.rules import Rule
from datagen.kandy.scene import Leaf, Node
from datagen.prolog import engine as prolog

RED, BLUE = Leaf("circle", "red", "small"), Leaf("square", "blue", "large")
SCENE = Node("grid", (RED, Node("stack", (BLUE, BLUE))))
OBJECTS = """A = circle_red_small, B = square_blue_large, T = triangle_red_large, S = square_red_small,
    Y = circle_yellow_small, G = circle_green_small"""


def holds(clauses, **config):
    return Rule(clauses, Config(**config)).holds([SCENE]) == [True]


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("findall(X, shape(X), [circle, triangle, square])", "shape(red)"),
        ("findall(X, color(X), [red, yellow, green, cyan, blue, magenta])", "color(pink)"),
        ("findall(X, size(X), [small, large])", "size(huge)"),
        ("findall(X, diag(X), [diag_ul_lr, diag_ll_ur])", "diag(stack)"),
        ("aggregate_all(count, non_diag(_), 5), non_diag(grid)", "non_diag(in)"),
        ("aggregate_all(count, line(_), 6), line(diag_ll_ur)", "line(grid)"),
        ("aggregate_all(count, quadrant(_), 4)", "quadrant(in)"),
        (
            "aggregate_all(count, quadrant_or_center(_), 5), quadrant_or_center(in)",
            "quadrant_or_center(grid)",
        ),
        ("aggregate_all(count, non_random(_), 12)", "non_random(random)"),
        ("aggregate_all(count, any_composition(_), 13)", "any_composition(circle)"),
        ("extract_shape(A, circle)", "extract_shape(C, _)"),
        ("extract_color(A, red)", "extract_color(C, _)"),
        ("extract_size(A, small)", "extract_size(C, _)"),
        ("extract_operator(C, grid)", "extract_operator(A, _)"),
        ("extract_children(C, [A, stack([B, B])])", "extract_children(A, _)"),
        ("extract_op_and_chld(C, grid, [A, _])", "extract_op_and_chld(C, stack, _)"),
        ("contains(C, A), contains(C, stack(_))", "contains(C, B)"),
        ("findall(X, recursive_contains(C, X), [A, B, B])", "recursive_contains(C, stack(_))"),
        ("contains_composition(C, grid), contains_composition(C, stack)", "contains_composition(C, in)"),
        ("contains_composition_depth(C, stack, 1)", "contains_composition_depth(C, stack, 0)"),
        ("same_shape(square, [B, S])", "same_shape(_, [A, B]) ; same_shape(_, [])"),
        ("same_color(red, [A, T, S])", "same_color(_, [A, T, B]) ; same_color(_, [C])"),
        ("same_size(large, [B, T])", "same_size(_, [A, B])"),
        ("exists_shape(square, [A, B])", "exists_shape(triangle, [A, B])"),
        ("exists_color(blue, [A, B])", "exists_color(green, [A, B])"),
        ("exists_size(large, [A, B])", "exists_size(large, [A, S])"),
        ("same_attribute([B, T])", "same_attribute([A, B])"),
        ("same_non_size([A, T]), same_non_size([B, S])", "same_non_size([B, T])"),
        ("all_same(A, [A, A])", "all_same(_, [A, S]) ; all_same(_, [])"),
        ("first([1, 2], 1), last([1, 2], 2)", "first([], _) ; last([1, 2], 1)"),
        ("middle([1, 2, 3, 4], [2, 3]), middle([1, 2], [])", "middle([1], _)"),
        ("getmiddle([1, 2, 3], 2)", "getmiddle([1, 2], _)"),
        ("dropmiddle([1, 2, 3], [1, 3])", "dropmiddle([1, 2], _)"),
        ("droplast([1, 2], [1]), prepend(0, [1], [0, 1])", "droplast([], _)"),
        ("expand2([1, 2], 1, 2), expand4([1, 2, 3, 4], 1, 2, 3, 4)", "expand2([1], _, _)"),
        ("numlist(1, 8, L), expand8(L, 1, 2, 3, 4, 5, 6, 7, 8)", "expand4([], _, _, _, _)"),
        ("numlist(1, 9, L), expand9(L, 1, 2, 3, 4, 5, 6, 7, 8, 9)", "fail"),
        ("odd(3), even(0)", "odd(2) ; even(3)"),
        ("less(1, 2), less_eq(2, 2), greater(2, 1)", "less(2, 2) ; less_eq(3, 2) ; greater(2, 2)"),
        ("same(A, A), different(A, B)", "same(A, B) ; different(A, A)"),
        ("house(stack([T, B]))", "house(stack([T, S])) ; house(stack([B, T]))"),
        ("car(side_by_side([A, A]))", "car(side_by_side([A, Y])) ; car(stack([A, A]))"),
        ("tower(stack([B, B, B]))", "tower(stack([B])) ; tower(stack([B, B, B, B])) ; tower(stack([B, S]))"),
        ("wagon(side_by_side([B, B]))", "wagon(stack([B, B])) ; wagon(side_by_side([A, A]))"),
        ("traffic_light(stack([A, Y, G]))", "traffic_light(stack([G, Y, A]))"),
        ("aggregate_all(count, named_object(_), 5)", "named_object(boat)"),
        ("findall(N, is_named_object(stack([B, B]), N), [tower])", "is_named_object(A, _)"),
        ("maplist([X]>>atom(X), [A, B]), setof(X, Z^member(X-Z, [1-2]), [1])", "include(odd, [1], [])"),
    ],
)
def test_vocabulary(true, false):
    assert holds(f"valid(C) :- {OBJECTS}, {true}.")
    assert not holds(f"valid(C) :- {OBJECTS}, ({false}).")


def test_a_task_redefines_names_for_itself_only():
    asks = "valid(C) :- is_named_object(C, house)."
    assert holds(f"house(grid(_)). extra. {asks}")
    assert not holds(asks)
    with pytest.raises(UserError, match="extra/0, which is not defined"):
        holds("valid(_) :- extra.")


def test_background_knowledge_replaces_the_vocabulary():
    background = ":- use_module(library(lists)).\n% Écrit à la main\nbusy(grid([_, _]))."
    assert holds("valid(C) :- busy(C), color(red).", background_knowledge=background)
    with pytest.raises(UserError, match="contains/2, which is not defined"):
        holds("valid(C) :- contains(C, _).", background_knowledge=background)
    with pytest.raises(UserError, match="directive"):
        holds("valid(_).", background_knowledge=":- initialization(main).")


@pytest.mark.parametrize(
    "rule",
    [
        "valid(_) :- shell('touch FILE').",
        "valid(_) :- open('FILE', write, _).",
        ":- open('FILE', write, _). valid(_).",
        "valid(_). unused :- open('FILE', write, _).",
        "valid(_) :- \\+ (fail ; true -> forall(true, open('FILE', write, _))).",
        "valid(_) :- (true *-> catch(fail, _, open('FILE', write, _)) ; true).",
        "valid(_) :- maplist(open('FILE', write), [_]).",
        "valid(_) :- maplist([F]>>open(F, write, _), ['FILE']).",
        "valid(_) :- setof(S, F^open('FILE', write, S), F).",
        "valid(_) :- predsort(open, ['FILE', write], _).",
        "valid(_) :- system:open('FILE', write, _).",
        "valid(_) :- G =.. [open, 'FILE', write, _], G.",
        "valid(_) :- halt.",
        "valid(_) :- assertz(seen).",
        "valid(_) :- random(10) > 4.",
        "user:seen. valid(_).",
        "once(_). valid(_).",
        "(_ *-> _). valid(_).",
        "valid(_) :- read_file_to_string('FILE', _, []).",
    ],
)
def test_side_effects_are_refused_before_they_run(rule, tmp_path):
    with pytest.raises(UserError, match=r"may not|is refused|cannot define"):
        holds(rule.replace("FILE", str(tmp_path / "made")))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("ok.\nvalid(C) :- contains(C, .", "syntax error in line 2 of the rule"),
        ("valid(_)", "final full stop"),
        ("valid(C) :- contain(C, _).", "contain/2, which is not defined. Did you mean 'contains/2'"),
        ("valid(C) :- vérifié(C).", "vérifié.*not defined"),
        ("good(_).", "does not define valid/1"),
        ("valid(C) :- C > 1.", "raised type_error"),
        ("valid(C) :- valid(C).", "does not finish"),
        ("valid(C) :- valid([C]), atom(C).", "does not finish"),
        ("valid(_) :- length(_, 1000000000).", "does not finish"),
    ],
)
def test_broken_rules(rule, message):
    with pytest.raises(UserError, match=message):
        holds(rule)
    assert holds("valid(_).")


def workers():
    return [
        child.pid for child in psutil.Process().children() if "prolog_worker" in " ".join(child.cmdline())
    ]


def test_the_process_is_reused_until_a_rule_outlasts_the_deadline(monkeypatch):
    assert holds("valid(_).")
    before = workers()
    assert holds("valid(_).")
    assert workers() == before
    with monkeypatch.context() as patch, pytest.raises(UserError, match="no answer in"):
        patch.setattr("datagen.prolog.judging.DEADLINE_SECONDS", 0.5)
        holds("spin :- spin. valid(_) :- catch(spin, _, true), spin.")
    assert workers() == []
    assert holds("valid(_).")


def test_a_busy_process_dies_with_its_parent():
    script = (
        "import os, threading; from datagen.prolog import engine as prolog; prolog.start();"
        "print(flush=True); input(); threading.Timer(0.2, os._exit, [0]).start();"
        "prolog.ask('repeat, fail', 60)"
    )
    root = Path(datagen.__file__).parents[1]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=root, **pipes) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.communicate(b"\n")
    for _ in range(300):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
            worker.wait(0.1)
        except psutil.NoSuchProcess:
            return
        except psutil.TimeoutExpired:
            continue
    worker.kill()
    pytest.fail("the Prolog process outlived its parent")


@pytest.mark.parametrize("folder", ["bin", "swipl/bin"])
def test_swipl_is_found_in_the_environment(folder, source_of, tmp_path, monkeypatch):
    installed = prolog.find_swipl()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert source_of().describe().images == 12
    with pytest.raises(UserError, match=r"^SWI-Prolog is not installed.*apt-get install swi-prolog-nox"):
        source_of().check()
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "swipl").symlink_to(installed)
    assert prolog.find_swipl() == tmp_path / folder / "swipl"
