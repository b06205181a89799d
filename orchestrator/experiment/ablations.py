"""Arms with `from`: another arm's settings and its search's choice, with only the changes that they name."""

from dataclasses import replace

from datagen.common.errors import UserError, suggest
from orchestrator.experiment.files import Setting
from orchestrator.experiment.layers import Draft, apply, repeats

_NOT_INHERITED = ("paper.", "note", "skip")
_SETTLED = ("seed", "folds", "test_fraction", "splits", "splits_from")
"""With another value of these keys of `data`, an arm would be tested on images that the search has seen."""


def with_ablations(drafts: dict[str, Draft]) -> dict[str, Draft]:
    """Once all layers are laid, so that whatever changes an arm also changes its ablations."""
    searched = {each.name: each for draft in drafts.values() if not draft.base for each in repeats(draft)}
    return {
        name: _resolved(draft, draft.base, searched) if draft.base else draft
        for name, draft in drafts.items()
    }


def _resolved(draft: Draft, base: Setting, searched: dict[str, Draft]) -> Draft:
    """It keeps the `space` of its base, less the keys that it sets. That says which values to take."""
    if (winner := searched.get(name := str(base.value))) is None:
        raise UserError(
            f"{base.origin}: `from` names an arm with a search of its own, and {name!r} is none. "
            f"{suggest(name, searched)}"
        )
    for change in draft.changes:
        if problem := why_settled(change.key):
            raise UserError(
                f"{change.origin}: an arm with `from` {problem}. Give `{change.key}` to {name} instead."
            )
    inherited = {key: each for key, each in winner.settings.items() if not key.startswith(_NOT_INHERITED)}
    resolved = replace(draft, settings=inherited, base=None, changes=[], winner=name)
    apply(draft.changes, {draft.name: resolved})
    resolved.note_paper(draft.changes)
    return resolved


def why_settled(key: str) -> str | None:
    """For a key that an arm with `from` cannot change."""
    section, _, inner = key.removeprefix("vary.").partition(".")
    if section in ("space", "search"):
        return "has no search"
    if section == "first_seed" or (section == "data" and inner.partition(".")[0] in _SETTLED):
        return "keeps the splits and the seeds that its config was chosen for"
    return None
