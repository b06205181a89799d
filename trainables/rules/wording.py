"""A rule in Prolog, over the predicates of `library.pl`, and in English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from datagen.prolog.engine import quote
from trainables.rules.language import FALSE, TRUE, Term

_PLACES = {1: "first", 2: "second", 3: "third", -1: "last", -2: "last but one"}
_LAYOUTS = {"horizontal": "a row", "vertical": "a column", "diagonal": "a diagonal"}


def atom(name: str) -> str:
    """Any text as a Prolog atom."""
    return (
        name if re.fullmatch(r"[a-z][a-z0-9_]*", name) else "'" + quote(name)[1:-1].replace("'", r"\'") + "'"
    )


def _parts(term: Term, name: str = "and") -> Sequence[Term]:
    return term[1:] if term[0] == name else [term]


@dataclass(frozen=True)
class Wording:
    views: Sequence[str]
    names: Sequence[Sequence[str]]
    """Each view's concepts."""

    def prolog(self, task: int, rule: Term) -> str:
        """The clauses of `task_N(Scene)`."""
        bodies = [self._goal(clause, "S") for clause in _parts(rule, "or")] or ["fail"]
        return "\n".join(f"task_{task + 1}({'S' if 'S' in body else '_'}) :- {body}." for body in bodies)

    def _goal(self, term: Term, scene: str) -> str:
        match term:
            case ("and", *parts):
                return ", ".join(self._goal(part, scene) for part in parts) or "true"
            case ("or", *parts):
                return f"({' ; '.join(self._goal(part, scene) for part in parts)})"
            case ("not", inner):
                goal = self._goal(inner, scene)
                return f"\\+ ({goal})" if inner[0] == "and" else f"\\+ {goal}"
            case ("some_group", inner):
                return f"once((group({scene}, {scene}G), {self._goal(inner, scene + 'G')}))"
            case ("every_group", inner):
                return f"forall(group({scene}, {scene}G), ({self._goal(inner, scene + 'G')}))"
            case ("task", number):
                return f"task_{number + 1}({scene})"
            case ("odd",):
                return f"odd_count({scene})"
            case ("count", low, high):
                return f"count({scene}, {low}, {'inf' if high is None else high})"
            case ("alike" | "varied" | "groups_share" as name, view):
                return f"{name}({scene}, {self.views[view]})"
            case ("mirrored", views, how):
                listed = ", ".join(self.views[view] for view in views)
                return f"mirrored{'_in_any' * (how == 'or')}({scene}, [{listed}])"
        arguments = (self._list(part) if isinstance(part, tuple) else str(part) for part in term[1:])
        return f"{term[0]}({scene}, {', '.join(arguments)})"

    def _list(self, term: Term) -> str:
        return f"[{', '.join(map(self._item, _parts(term)))}]"

    def _item(self, term: Term) -> str:
        match term:
            case ("has", view, concept):
                return atom(self.names[view][concept])
            case ("same", view):
                return f"same({self.views[view]})"
            case (name, inner):
                return f"{name}({self._item(inner) if isinstance(inner, tuple) else inner})"
        return term[0]

    def english(self, rule: Term) -> str:
        text = "always" if rule == TRUE else "never" if rule == FALSE else self._sentence(rule, top=True)
        return f"{text[0].upper()}{text[1:]}."

    def _sentence(self, term: Term, top: bool = False) -> str:
        match term:
            case ("and", *parts):
                return ", and ".join(map(self._sentence, parts))
            case ("or", *parts):
                text = "; or ".join(map(self._sentence, parts))
                return text if top else f"({text})"
            case ("not", ("some", kind)):
                return f"no object is {self._kind(kind)}"
            case ("not", inner):
                return f"it is false that ({self._sentence(inner)})"
            case ("count", low, high):
                amount = (
                    f"at least {low}"
                    if high is None
                    else f"at most {high}"
                    if not low
                    else f"{low} to {high}"
                )
                amount = f"exactly {low}" if low == high else amount
                return f"there is {amount} object" if (high or low) == 1 else f"there are {amount} objects"
            case ("odd",):
                return "the number of objects is odd"
            case ("layout", name):
                return f"the objects form {_LAYOUTS.get(name, f'a {name} diagonal')}"
            case ("some" | "every" as word, kind):
                return f"{word} object is {self._kind(kind)}"
            case ("at_least", count, kind):
                return f"at least {count} objects are {self._kind(kind)}"
            case ("at", place, kind):
                return f"the {_PLACES[place]} object is {self._kind(kind)}"
            case ("alike", view):
                return f"all objects have the same {self.views[view]}"
            case ("varied", view):
                return f"no two objects have the same {self.views[view]}"
            case ("mirrored", views, how):
                return f"the line reads the same from both ends in {f' {how} '.join(self.views[v] for v in views)}"
            case ("task", number):
                return f"the rule of task {number + 1} holds"
            case ("some_pair", relation):
                return f"there are two objects where {self._relation(relation)}"
            case ("each_paired", relation):
                return f"each object is the first of a pair where {self._relation(relation)}"
            case ("two_pairs", one, other):
                return f"{self._sentence(('some_pair', one))}, and two others where {self._relation(other)}"
            case ("some_group" | "every_group" as name, inner):
                return f"in {name.partition('_')[0]} group ({self._sentence(inner, top=True)})"
        return f"some {self.views[term[1]]} is in every group"

    def _kind(self, term: Term) -> str:
        if term[0] == "has":
            return self.names[term[1]][term[2]]
        return f"not {self._kind(term[1])}" if term[0] == "not" else " and ".join(map(self._kind, term[1:]))

    def _relation(self, term: Term, denied: bool = False) -> str:
        match term:
            case ("and", *parts):
                return " and ".join(map(self._relation, parts)) or "anything holds"
            case ("not", inner):
                return self._relation(inner, not denied)
            case ("first" | "second" as end, kind):
                return f"the {end} is {self._kind(kind)}"
            case ("same", view):
                return f"the {self.views[view]} {'differs' if denied else 'is the same'}"
            case ("near", distance):
                return f"they are {'over' if denied else 'at most'} {distance / 10:g}% of the image apart"
        return f"the first is straight {'above' if term[0] == 'above' else 'left of'} the second"
