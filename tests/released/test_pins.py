"""Numbers and names that a release has promised."""

import json

import pytest

from tests.released import surface, trained
from trainables.registry import BUILT_IN


def test_every_built_in_method_has_pinned_numbers():
    assert {name for name, _, _ in trained.CASES.values()} == set(BUILT_IN)


@pytest.mark.parametrize("case", trained.CASES)
def test_a_method_computes_what_its_version_computed(case, tmp_path):
    pin = json.loads(trained.PINS.read_text())[case]
    assert trained.versions(case) == pin["versions"], "Pin the new version: python -m tests.released.trained"
    expected = {key: pytest.approx(values, rel=1e-3, abs=2e-4) for key, values in pin["numbers"].items()}
    assert trained.numbers(case, tmp_path) == expected, "Raise the method's `version`, or the loop's VERSION."


def test_the_public_surface_is_the_listed_one():
    listed, today = set(surface.PINS.read_text().splitlines()), set(surface.surface())
    assert sorted(listed - today) == [], "A released name, position or default is gone."
    assert sorted(today - listed) == [], "List what is new: python -m tests.released.surface"
