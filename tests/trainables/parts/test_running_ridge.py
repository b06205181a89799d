import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from trainables.parts import running_ridge
from trainables.parts.running_ridge import RunningRidge


@pytest.fixture
def rows(monkeypatch):
    """A root has fewer than 20 rows here, and the Gram matrix is multiplied in uneven blocks."""
    monkeypatch.setattr(running_ridge, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(running_ridge, "_COLUMNS_AT_ONCE", 7)
    generator = torch.Generator().manual_seed(0)
    return torch.randn(60, 30, generator=generator).relu(), torch.randn(60, 3, generator=generator)


def reference(features, targets):
    return Ridge(2.0, fit_intercept=False).fit(features.double(), targets.double()).coef_.T


def test_it_is_the_ridge_on_all_rows_before_and_after_the_root_gives_way_and_through_a_reload(rows):
    features, targets = rows
    targets[:30, 2] = 0  # That output arrives later.
    ridge, has_gram = RunningRidge(30), []
    for end in (15, 30, 45, 60):
        outputs = 2 if end <= 30 else 3
        ridge.add(features[end - 15 : end], targets[end - 15 : end, :outputs])
        state, ridge = ridge.state_dict(), RunningRidge(30)
        ridge.root, ridge.targets = torch.empty_like(state["root"]), torch.empty_like(state["targets"])
        ridge.load_state_dict(state)
        has_gram.append("gram" in state)
        assert np.allclose(ridge.solve(2.0), reference(features[:end], targets[:end, :outputs]), atol=1e-4)
    assert has_gram == [False, True, True, True]


def test_beside_a_gram_matrix_an_output_is_fitted_without_its_unknown_rows(rows):
    features, targets = rows
    (ridge := RunningRidge(30)).add(features[:40], targets[:40])
    partly = targets[40:].clone()
    partly[10:, 1] = torch.nan
    weight = ridge.solve_with(features[40:], partly, 2.0)
    assert np.allclose(weight[:, [0, 2]], reference(features, targets)[:, [0, 2]], atol=1e-4)
    assert np.allclose(weight[:, 1], reference(features[:50], targets[:50])[:, 1], atol=1e-4)


def test_a_vanishing_penalty_on_a_singular_gram_matrix_still_fits_its_rows(rows):
    features, targets = (each[:25] for each in rows)
    (ridge := RunningRidge(30)).add(features, targets)
    least_norm = torch.linalg.pinv(features.double()) @ targets.double()
    assert (ridge.solve(1e-12) - least_norm).norm() < 0.05 * least_norm.norm()
