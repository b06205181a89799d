"""Copies of one image that lie in several splits. A model could score on those by recalling them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from datagen.common.errors import UserError
from datagen.protocol.source import SPLITS, Census, Description, Place
from orchestrator.plan.folds import sample_id


@dataclass(frozen=True)
class Copies:
    """Validation and test samples whose image is also in a split that is used before theirs."""

    left_out: Sequence[Place] = ()
    tested: Sequence[Place] = ()
    """Those that stay, because the test set is a benchmark's."""

    def in_words(self) -> list[str]:
        counts, sentences = Counter(split for _, split, _ in self.left_out), []
        if counts["val"]:
            sentences.append(
                f"Validation images that are left out as copies of other splits' images: {counts['val']:,}."
            )
        if counts["test"]:
            sentences.append(
                f"Test images that are left out of the score as copies of other splits' images: {counts['test']:,}."
            )
        if self.tested:
            sentences.append(
                f"Test images that are copies of other splits' images: {len(self.tested):,}. They are scored, "
                "since the test set is the benchmark's. The accuracy without copies leaves them out."
            )
        return sentences


def ids_of(places: Sequence[Place]) -> tuple[int, ...]:
    return tuple(sorted(sample_id(*place) for place in places))


def copies_in(census: Census, description: Description, has_folds: bool) -> Copies:
    """Folds deal the training and test images anew, with their copies. Only validation then needs to give way."""
    if has_folds:
        copies = Copies([place for places in census.copies for place in places if place[1] == "val"])
    else:
        later = [place for places in census.copies for place in _after_the_first_split(places)]
        tested = [place for place in later if place[1] == "test"] if description.is_benchmark else []
        copies = Copies(sorted(set(later) - set(tested)), tested)
    _check_some_are_left(copies, census, description.titles)
    return copies


def _after_the_first_split(places: Sequence[Place]) -> list[Place]:
    first = min((split for _, split, _ in places), key=SPLITS.index)
    return [place for place in places if place[1] != first]


def _check_some_are_left(copies: Copies, census: Census, titles: Sequence[str]) -> None:
    for (group, split), count in Counter(place[:2] for place in copies.left_out).items():
        if count == sum(census.counts[group][split]):
            raise UserError(
                f"Every {split} image of {titles[group]!r} is a copy of an image in another split, so none can be "
                f"scored. Give it other {split} images, or put all images in one folder for each class."
            )
