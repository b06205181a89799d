"""The stored rules, written out for people and for SWI-Prolog."""

from collections.abc import Mapping
from typing import Any

from trainables.reasons import Verdict
from trainables.rules import written
from trainables.rules.grammar.construct import from_json
from trainables.rules.grammar.properties import Has, noun
from trainables.rules.grammar.words import Names, atom, listed, with_article
from trainables.rules.grammar.writing import in_english, in_prolog, library
from trainables.rules.knowledge import Knowledge, StoredRival, TaskRule
from trainables.rules.released.meaning import FALSE, TRUE
from trainables.rules.released.wording import Wording

_GUESS = "% This is the model's guess, and no finding: it does no better than chance.\n"


def described(rule: TaskRule, names: Names, tolerance: float) -> dict[str, Any]:
    """An entry of `rules.json`."""
    verdict = verdict_of(rule, tolerance)
    return {
        "task": rule.task,
        "english": _sentences(rule, verdict, names),
        "prolog": _clauses(rule, names) if rule.beats_chance else "",
        "verdict": verdict.value,
        "fits": verdict == Verdict.SUPPORTED,
        "errors": rule.errors,
        "samples": rule.samples,
        "rivals": [_rival(each, rule.task, names) for each in rule.rivals if rule.beats_chance],
    }


def verdict_of(rule: TaskRule, tolerance: float) -> Verdict:
    """A rule of an earlier release is well supported if it fitted there. Release 0.1 judged by the errors alone."""
    if rule.verdict:
        return rule.verdict
    has_few_errors = rule.errors <= tolerance * rule.samples
    if rule.term is not None:
        fitted = has_few_errors and from_json(rule.term) not in (TRUE, FALSE)
        return Verdict.SUPPORTED if fitted else Verdict.NO_RULE
    if rule.fits:
        return Verdict.SUPPORTED
    return Verdict.TOO_FEW if has_few_errors else Verdict.NO_RULE


def _sentences(rule: TaskRule, verdict: Verdict, names: Names) -> str:
    if rule.written is not None:
        return "A rule of yours."
    if verdict == Verdict.SUPPORTED:
        return in_english(rule.statement, names)
    opening = f"{verdict.capitalize()}."
    which = "The best rule so far" if verdict == Verdict.TOO_FEW else "The closest"
    if rule.verdict is None:  # In the words of the release that learned it.
        opening, which = "No short rule fits.", "The best"
    if not rule.beats_chance:
        return f"{opening} On {rule.samples} scenes, none does better than chance."
    record = f"gets {rule.errors} of {rule.samples} wrong"
    if rule.held_out[1]:
        record += ", and {} of {} held out".format(*rule.held_out)
    if not rule.is_significant:
        record += ", and could be luck"
    return f"{opening} {which} {record}: {in_english(rule.statement, names)}"


def _clauses(rule: TaskRule, names: Names) -> str:
    if rule.written is not None:
        return written.as_task(rule.written, rule.task)
    if rule.term is not None:
        return Wording(names).prolog(rule.task, from_json(rule.term))
    return in_prolog(rule.task, rule.statement, names)


def _rival(rival: StoredRival, task: int, names: Names) -> dict[str, Any]:
    def seen(x: int, y: int, concepts: list[int]) -> str:
        kind = tuple(Has(view, concept) for view, concept in enumerate(concepts) if concept >= 0)
        return f"{with_article(noun(kind, names))} at ({x}, {y})"

    rule = from_json(rival.rule)
    return {
        "english": in_english(rule, names),
        "prolog": in_prolog(task, rule, names),
        "scene": listed([seen(*each) for each in rival.objects]),
        "facts": rival.facts,
        "accepts": rival.accepts,
    }


def program(known: Knowledge, names: Names, aliases: Mapping[str, str]) -> str:
    """`rules.pl`: the rules, the concepts' names and the library."""
    rules = "\n".join(("" if rule.beats_chance else _GUESS) + _clauses(rule, names) for rule in known.rules)
    called = "\n".join(f"called({atom(name)}, {own})." for name, own in (aliases or {"none": "none"}).items())
    return f"% The learned rules\n\n{rules}\n\n{called}\n\n{library()}"
