"""`objects-rules` as a method of the task loop."""

from trainables.rules.book import LearnedRules
from trainables.rules.learner import RuleLearner


class ObjectRules(RuleLearner):
    """It learns a rule over objects for each task or class, which a user can read and change."""

    version = 6

    def rule_book(self) -> LearnedRules:
        return LearnedRules(self)
