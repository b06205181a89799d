"""The stored rules, written out for people and for SWI-Prolog."""

from collections.abc import Mapping
from typing import Any

from trainables.rules import written
from trainables.rules.grammar.construct import from_json
from trainables.rules.grammar.properties import Has, noun
from trainables.rules.grammar.words import Names, atom, listed, with_article
from trainables.rules.grammar.writing import in_english, in_prolog, library
from trainables.rules.knowledge import Knowledge, StoredRival, TaskRule
from trainables.rules.released.meaning import FALSE, TRUE
from trainables.rules.released.wording import Wording


def described(rule: TaskRule, names: Names, tolerance: float) -> dict[str, Any]:
    """An entry of `rules.json`."""
    fits, doubt = rule.fits, f"No short rule fits. The best gets {rule.errors} of {rule.samples} wrong"
    if rule.term is not None:  # Release 0.1 judged by the errors alone.
        fits = rule.errors <= tolerance * rule.samples and from_json(rule.term) not in (TRUE, FALSE)
    if rule.held_out[1]:
        doubt += ", and {} of {} held out".format(*rule.held_out)
    if not rule.is_significant:
        doubt += ", and could be luck"
    english = "A rule of yours." if rule.written is not None else in_english(rule.statement, names)
    return {
        "task": rule.task,
        "english": english if fits else f"{doubt}: {english}",
        "prolog": _clauses(rule, names),
        "fits": fits,
        "errors": rule.errors,
        "samples": rule.samples,
        "rivals": [_rival(each, rule.task, names) for each in rule.rivals],
    }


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
    rules = "\n".join(_clauses(rule, names) for rule in known.rules)
    called = "\n".join(f"called({atom(name)}, {own})." for name, own in (aliases or {"none": "none"}).items())
    return f"% The learned rules\n\n{rules}\n\n{called}\n\n{library()}"
