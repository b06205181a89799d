"""The rules of earlier releases in today's grammar, each with a verdict.

Release 0.1 stored a rule as a term: a list of a name and its arguments.

Of a scene, or of a group within one:
    and, or (terms); not (term)       count (low, high or None); odd         layout (name)
    some, every (of an object)        at_least (n, of an object)             at (place from 1 or -1, of an object)
    alike, varied (view)              mirrored (views, `and` or `or`)        task (the number of an earlier one)
    some_pair, each_paired (of two)   two_pairs (of two, of two)
    some_group, every_group (term)    groups_share (view)
Of an object: has (view, concept); not; and.
Of two: first, second (of an object); same (view); near (distance); above; beside; not; and.
"""

from typing import Any

from datagen.common.records import Config, Json
from orchestrator.upgrade.rule_constructs import Anyhow, Straight, TwoPairs
from trainables.explanations import Verdict
from trainables.rules.grammar.construct import to_json
from trainables.rules.grammar.numbers import Count, Shared
from trainables.rules.grammar.properties import Has, InPlace, Kind, Lacks, Partnered
from trainables.rules.grammar.relations import Differs, Far, Near, Opposite, Relation, Same
from trainables.rules.grammar.statements import (
    Alike,
    Amount,
    And,
    Earlier,
    Every,
    EveryGroup,
    Layout,
    Not,
    Odd,
    Or,
    Some,
    SomeGroup,
    Statement,
)

Term = list[Any]
_CONSTANTS = (["and"], ["or"])
_USUAL_TOLERANCE = 0.2


def upgraded_terms(terms: Json, config: Config) -> Json:
    """From the content of a `terms.json`."""
    tolerance = config.get("rules", {}).get("tolerance", _USUAL_TOLERANCE)
    return {**terms, "rules": [_upgraded_rule(rule, tolerance) for rule in terms.get("rules", ())]}


def with_verdicts(summaries: list[Json], terms: Json) -> list[Json]:
    """The content of a `rules.json`, which keeps its words. `terms` are upgraded already."""
    verdicts = {rule["task"]: rule.get("verdict") or Verdict.SUPPORTED for rule in terms["rules"]}
    return [{**summary, "verdict": verdicts[summary["task"]]} for summary in summaries]


def _upgraded_rule(stored: Json, tolerance: float) -> Json:
    if stored.get("written") is not None:
        return stored
    rule = _without_terms({key: value for key, value in stored.items() if key != "term"})
    if "term" in stored:
        rule["rule"] = to_json(statement(stored["term"]))
    return {**rule, "verdict": stored.get("verdict") or _verdict(stored, tolerance)}


def _verdict(stored: Json, tolerance: float) -> Verdict:
    """A rule is well supported if it fitted then. Release 0.1 judged by the errors alone."""
    has_few_errors = stored.get("errors", 0) <= tolerance * stored.get("samples", 0)
    if "term" in stored:
        return Verdict.SUPPORTED if has_few_errors and stored["term"] not in _CONSTANTS else Verdict.NO_RULE
    if stored.get("fits", True):
        return Verdict.SUPPORTED
    return Verdict.TOO_FEW if has_few_errors else Verdict.NO_RULE


def _without_terms(stored: Any) -> Any:
    """Release 0.2 could put a term inside a rule of its own grammar."""
    if isinstance(stored, list):
        return list(map(_without_terms, stored))
    if not isinstance(stored, dict):
        return stored
    if stored.get("is") == "ReleasedRule":
        return to_json(statement(stored["term"]))
    return {key: _without_terms(value) for key, value in stored.items()}


def statement(term: Term) -> Statement:
    match term:
        case ["and", *parts]:
            return And(tuple(map(statement, parts)))
        case ["or", *parts]:
            return Or(tuple(map(statement, parts)))
        case ["not", part]:
            return Not(statement(part))
        case ["task", number]:
            return Earlier(number)
        case ["some_group", part]:
            return SomeGroup(statement(part))
        case ["every_group", part]:
            return EveryGroup(statement(part))
        case ["groups_share", view]:
            return Amount(Shared(view), 1, None)
    return _about_objects(term)


def _about_objects(term: Term) -> Statement:
    match term:
        case ["count", low, high]:
            return Amount(Count(), low, high)
        case ["odd"]:
            return Odd(Count())
        case ["layout", name]:
            return Layout(name)
        case ["some", kind]:
            return Some(_kind(kind))
        case ["every", kind]:
            return Every((), _kind(kind))
        case ["at_least", count, kind]:
            return Amount(Count(_kind(kind)), count, None)
        case ["at", place, kind]:
            return Some((InPlace(place), *_kind(kind)))
    return _about_pairs(term)


def _about_pairs(term: Term) -> Statement:
    match term:
        case ["alike", view]:
            return Alike((view,))
        case ["varied", view]:
            return Not(Some((Partnered((Same((view,)),)),)))
        case ["mirrored", views, how]:
            unlike = [Differs(tuple(views))] if how == "and" else [Differs((view,)) for view in views]
            return Not(Some((Partnered((Opposite(), *unlike)),)))
        case ["some_pair", pair]:
            return Some(_first_of(pair))
        case ["each_paired", pair]:
            return Every((), _first_of(pair))
        case ["two_pairs", one, other]:
            return TwoPairs(_first_of(one), _first_of(other))
    raise ValueError(f"it has the unknown term {term[0]!r}")


def _conjuncts(term: Term) -> list[Term]:
    return [inner for part in term[1:] for inner in _conjuncts(part)] if term[0] == "and" else [term]


def _kind(term: Term) -> Kind:
    return tuple(Has(*part[1:]) if part[0] == "has" else Lacks(*_kind(part[1])) for part in _conjuncts(term))


def _first_of(pair: Term) -> Kind:
    """The objects that are the first of such a pair. Its last property is `Partnered`."""
    parts = _conjuncts(pair)
    first, second = (
        tuple(each for part in parts if part[0] == end for each in _kind(part[1]))
        for end in ("first", "second")
    )
    relations = tuple(_relation(part) for part in parts if part[0] not in ("first", "second"))
    return (*first, Partnered(relations or (Anyhow(),), second))


def _relation(term: Term) -> Relation:
    match term:
        case ["same", view]:
            return Same((view,))
        case ["not", ["same", view]]:
            return Differs((view,))
        case ["near", distance]:
            return Near(distance)
        case ["not", ["near", distance]]:
            return Far(distance)
        case ["above" | "beside" as way]:
            return Straight(way)
    raise ValueError(f"it has the unknown relation {term!r}")
