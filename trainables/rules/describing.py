"""The stored rules, written out for people and for SWI-Prolog."""

from collections.abc import Mapping

from trainables.explanations import RivalSummary, RuleSummary, Verdict
from trainables.rules import written
from trainables.rules.grammar.construct import from_json
from trainables.rules.grammar.properties import Has, noun
from trainables.rules.grammar.words import Names, atom, listed, with_article
from trainables.rules.grammar.writing import in_english, in_prolog, library
from trainables.rules.knowledge import Knowledge, StoredRival, TaskRule

_GUESS = "% This is the model's guess, and no finding: it does no better than chance.\n"


def described(rule: TaskRule, names: Names) -> RuleSummary:
    verdict = rule.verdict or Verdict.SUPPORTED
    return RuleSummary(
        task=rule.task,
        english=_sentences(rule, verdict, names),
        prolog=_clauses(rule, names) if rule.beats_chance else "",
        verdict=verdict,
        fits=verdict == Verdict.SUPPORTED,
        errors=rule.errors,
        samples=rule.samples,
        rivals=[_rival(each, rule.task, names) for each in rule.rivals if rule.beats_chance],
    )


def _sentences(rule: TaskRule, verdict: Verdict, names: Names) -> str:
    if rule.written is not None:
        return "A rule of yours."
    if verdict == Verdict.SUPPORTED:
        return in_english(rule.statement, names)
    opening = f"{verdict.capitalize()}."
    which = "The best rule so far" if verdict == Verdict.TOO_FEW else "The closest"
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
    return in_prolog(rule.task, rule.statement, names)


def _rival(rival: StoredRival, task: int, names: Names) -> RivalSummary:
    def seen(x: int, y: int, concepts: list[int]) -> str:
        kind = tuple(Has(view, concept) for view, concept in enumerate(concepts) if concept >= 0)
        return with_article(noun(kind, names)) + (f" at ({x}, {y})" if x or y else "")

    rule = from_json(rival.rule)
    return RivalSummary(
        english=in_english(rule, names),
        prolog=in_prolog(task, rule, names),
        scene=listed([seen(*each) for each in rival.objects]),
        facts=rival.facts,
        accepts=rival.accepts,
    )


def program(known: Knowledge, names: Names, aliases: Mapping[str, str]) -> str:
    """`rules.pl`: the rules, the concepts' names and the library."""
    rules = "\n".join(("" if rule.beats_chance else _GUESS) + _clauses(rule, names) for rule in known.rules)
    called = "\n".join(
        f"called({atom(name)}, {identity})." for name, identity in (aliases or {"none": "none"}).items()
    )
    return f"% The learned rules\n\n{rules}\n\n{called}\n\n{library()}"
