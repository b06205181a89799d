"""From one task's scenes and labels to its stored rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trainables.explanations import Verdict
from trainables.rules.confidence import confidence, precision_logit
from trainables.rules.forbidding import Forbidden
from trainables.rules.grammar.construct import Language, Truth, to_json, within
from trainables.rules.grammar.measures import MEASURES, measure
from trainables.rules.grammar.properties import Has
from trainables.rules.grammar.relations import Like
from trainables.rules.grammar.statements import Earlier, Statement
from trainables.rules.knowledge import StoredRival, TaskRule
from trainables.rules.own_predicates import OwnPredicates
from trainables.rules.scenes import Scenes
from trainables.rules.search.find_rule import Effort, find_rule
from trainables.rules.search.rivals import Rival


@dataclass(frozen=True)
class Examples:
    scenes: Scenes
    labels: np.ndarray


def language_of(
    views: Sequence[str],
    sizes: Sequence[int],
    own_predicates: OwnPredicates,
    earlier: Mapping[int, Statement],
    forbidden: Forbidden,
) -> Language:
    """`sizes` are the views' numbers of concepts. A view with only one tells no objects apart."""
    concepts = tuple(
        tuple(number for number in range(size) if Has(view, number) not in forbidden.concepts)
        if size > 1 and view not in forbidden.views
        else ()
        for view, size in enumerate(sizes)
    )
    banned = [views[view] for view in forbidden.views]
    measures = [name for name, each in MEASURES.items() if each.view not in banned]
    allowed = [task for task, rule in earlier.items() if not _mentions(rule, forbidden, banned, earlier)]
    return Language(
        concepts,
        (*measures, *own_predicates.names("measure")),
        own_predicates.names("property"),
        own_predicates.names("relation"),
        tuple(allowed),
    )


def _mentions(
    rule: Statement, forbidden: Forbidden, banned: Sequence[str], earlier: Mapping[int, Statement]
) -> bool:
    """Whether an earlier rule could bring back what is forbidden."""
    if forbidden.of_some or not (forbidden.views or forbidden.concepts):
        return bool(forbidden.of_some)
    for term in within(rule):
        arguments = term.arguments
        if term in forbidden.concepts:
            return True
        if {arguments.get("view"), *arguments.get("views", ())} & set(forbidden.views):
            return True
        if (name := arguments.get("measure")) and {name, measure(name).view} & set(banned):
            return True
        if isinstance(term, Like) and {"shape", "size"} & set(banned):
            return True
        if isinstance(term, Earlier) and _mentions(earlier[term.task], forbidden, banned, earlier):
            return True
    return False


@dataclass(frozen=True)
class Learning:
    """All that the search for a rule needs beside its examples."""

    language: Language
    rules: Mapping[int, Statement]
    effort: Effort
    tolerance: float
    facts: Callable[[Scenes], list[str]]

    def rule_for(self, task: int, train: Examples, val: Examples | None) -> TaskRule:
        """`val` does not choose the rule. It only adds to the evidence for it, or against it."""
        truths = [Truth(each.scenes, self.rules) for each in (train, val) if each]
        labels = np.concatenate([each.labels for each in (train, val) if each])
        found = find_rule(truths[0], train.labels, self.language, self.effort)
        accepted, before = (
            np.concatenate([truth.of(rule) for truth in truths]) for rule in (found.rule, found.shortest)
        )
        # Narrowing that changes no answer here has not made the rule any luckier.
        bits = (found.shortest if (accepted == before).all() else found.rule).bits(self.language)
        trust = confidence(accepted, labels, bits, self.tolerance)
        errors = int((truths[0].of(found.rule) != train.labels).sum())
        # A class's rivals help to decide, even where there are too few scenes to rule out luck.
        has_rivals = trust.is_significant or (
            self.effort.for_a_class and errors <= self.tolerance * len(labels)
        )
        is_compared = self.effort.for_a_class and has_rivals
        is_in_doubt = trust.verdict == Verdict.SUPPORTED and found.may_be_confounded
        verdict = Verdict.TOO_FEW if is_in_doubt else trust.verdict
        return TaskRule(
            task=task,
            rule=to_json(found.rule),
            odds=(trust.logit, precision_logit(accepted, labels) if is_compared else trust.logit),
            errors=errors,
            samples=len(train.labels),
            held_out=(int((accepted != labels)[len(train.labels) :].sum()), len(labels) - len(train.labels)),
            fits=verdict == Verdict.SUPPORTED,
            verdict=verdict,
            beats_chance=trust.beats_chance,
            is_significant=trust.is_significant,
            rivals=list(map(self._stored, found.rivals)) if has_rivals else [],
        )

    def _stored(self, rival: Rival) -> StoredRival:
        scene = rival.scene
        objects = [
            (int(scene.x[at, 0]), int(scene.y[at, 0]), scene.concepts[:, at, 0].tolist())
            for at in range(scene.count[0])
        ]
        return StoredRival(
            rule=to_json(rival.rule), accepts=rival.accepts, objects=objects, facts=self.facts(scene)[0]
        )
