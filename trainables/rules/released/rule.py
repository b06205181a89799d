"""A rule of release 0.1 as a statement, so that it can stand beside today's and be called by them."""

import numpy as np

from trainables.rules.grammar.construct import Truth, construct
from trainables.rules.grammar.statements import Statement
from trainables.rules.grammar.words import Clause, Goals, Names
from trainables.rules.released.meaning import Term, TermTruth, witnesses
from trainables.rules.released.wording import Wording


@construct
class ReleasedRule(Statement):
    term: Term
    share = 0.0  # No search proposes one.

    def meaning(self, truth: Truth) -> np.ndarray:
        return TermTruth(truth.scenes, _terms(truth)).of_scenes(self.term)

    def prolog(self, clause: Clause) -> Goals:
        return [Wording(clause.names).goal(self.term, clause.scene)]

    def english(self, names: Names, denied: bool = False) -> str:
        return Wording(names).english(("not", self.term) if denied else self.term)

    def witnesses(self, truth: Truth) -> np.ndarray:
        scenes = truth.scenes
        each = (TermTruth(scenes.subset(np.array([row])), _terms(truth)) for row in range(len(scenes)))
        found = [np.isin(own.scenes.slots[:, 0], list(witnesses(own, self.term))) for own in each]
        return np.stack(found, axis=1) & scenes.present

    def put_into(self, term: Term, task: int) -> Term:
        """`term`, with this rule wherever it calls that of `task`."""
        if term == ("task", task):
            return self.term
        return tuple(self.put_into(part, task) if isinstance(part, tuple) else part for part in term)


def _terms(truth: Truth) -> dict[int, Term]:
    return {task: rule.term for task, rule in truth.rules.items() if isinstance(rule, ReleasedRule)}
