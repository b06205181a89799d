"""A released rule in Prolog, over the predicates of `library.pl`, and in English."""

from collections.abc import Sequence

from trainables.rules.grammar.words import Names, atom
from trainables.rules.released.meaning import FALSE, TRUE, Term

_PLACES = {1: "first", 2: "second", 3: "third", -1: "last", -2: "last but one"}
_LAYOUTS = {"horizontal": "a row", "vertical": "a column", "diagonal": "a diagonal"}


def _parts(term: Term, name: str = "and") -> Sequence[Term]:
    return term[1:] if term[0] == name else [term]


def _amount(low: int, high: int | None) -> str:
    if low == high:
        amount = f"exactly {low}"
    elif high is None:
        amount = f"at least {low}"
    else:
        amount = f"{low} to {high}" if low else f"at most {high}"
    return f"there is {amount} object" if (high or low) == 1 else f"there are {amount} objects"


class Wording:
    def __init__(self, names: Names) -> None:
        self.views, self.names = names.views, names.concepts

    def prolog(self, task: int, rule: Term) -> str:
        """The clauses of `task_N(Scene)`."""
        bodies = [self.goal(clause, "S") for clause in _parts(rule, "or")] or ["fail"]
        return "\n".join(f"task_{task + 1}({'S' if 'S' in body else '_'}) :- {body}." for body in bodies)

    def goal(self, term: Term, scene: str) -> str:
        match term:
            case ("and", *parts):
                return ", ".join(self.goal(part, scene) for part in parts) or "true"
            case ("or", *parts):
                return f"({' ; '.join(self.goal(part, scene) for part in parts)})"
            case ("not", inner):
                goal = self.goal(inner, scene)
                return f"\\+ ({goal})" if inner[0] == "and" else f"\\+ {goal}"
            case ("some_group", inner):
                return f"once((group({scene}, {scene}G), {self.goal(inner, scene + 'G')}))"
            case ("every_group", inner):
                return f"forall(group({scene}, {scene}G), ({self.goal(inner, scene + 'G')}))"
        return self._call(term, scene)

    def _call(self, term: Term, scene: str) -> str:
        match term:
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
        return {TRUE: "always", FALSE: "never"}.get(rule) or self._sentence(rule, top=True)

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
                return _amount(low, high)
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
        return self._about_several(term)

    def _about_several(self, term: Term) -> str:
        match term:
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
