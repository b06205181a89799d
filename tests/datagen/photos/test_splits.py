import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from datagen.common.errors import UserError
from datagen.files.digests import Photo
from datagen.photos.sources import Division
from orchestrator.experiment.schema import Data


def photos(digests):
    return [Photo(f"{number}.png", str(digest), 1) for number, digest in enumerate(digests)]


@pytest.mark.parametrize(
    ("count", "options", "sizes"),
    [
        (100, {}, [72, 8, 20]),
        (3, {}, [1, 1, 1]),
        (100, {"train_size": 5, "val_size": 30, "test_size": 2}, [5, 30, 2]),
        (100, {"train_size": 500, "test_fraction": 0.5, "val_fraction": 0}, [49, 1, 50]),
    ],
)
def test_sizes(count, options, sizes):
    splits = Division(**options).divide({"train": photos(range(count))}, "cat")
    assert [len(splits[name]) for name in ("train", "val", "test")] == sizes


def test_a_cap_keeps_the_start_and_a_seed_changes_the_choice():
    pools = {"train": photos(range(50))}
    whole = Division().divide(pools, "cat")
    assert Division(train_size=4).divide(pools, "cat") == {**whole, "train": whole["train"][:4]}
    assert Division(seed=1).divide(pools, "cat")["test"] != whole["test"]


@pytest.mark.parametrize(
    "options", [{"train_size": 0}, {"tasks": 0}, {"val_fraction": 1}, {"test_fraction": float("nan")}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValidationError, match=next(iter(options))):
        Data(**options)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 15), max_size=40), st.integers(0, 9))
def test_copies_stay_together_in_any_listing_order(digests, seed):
    pool, division = photos(digests), Division(seed=seed)
    try:
        splits = division.divide({"train": pool}, "cat")
    except UserError as error:
        assert "cat" in str(error) and len(set(digests)) < 8
        return
    assert splits == division.divide({"train": pool[::-1]}, "cat")
    assert all(splits.values()) and sum(map(len, splits.values())) == len(pool)
    assert sum(len({photo.digest for photo in part}) for part in splits.values()) == len(set(digests))
