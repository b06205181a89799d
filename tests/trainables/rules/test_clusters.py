import numpy as np
import pytest

from trainables.rules.clusters import find_clusters, update_centres


def blobs(centres, each, seed=0):
    centres = np.repeat(np.array(centres, float), each, axis=0)
    return centres + np.random.default_rng(seed).normal(0, 0.05, centres.shape)


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("each", [6, 80])
def test_the_number_of_clusters_is_the_datas(count, each):
    found = find_clusters(blobs([[at, at % 2] for at in range(count)], each), 0.05).reshape(count, each)
    assert (found == found[:, :1]).all() and sorted(found[:, 0]) == list(range(count))


def test_steps_under_the_resolution_and_an_even_spread_are_one_cluster():
    assert not find_clusters(np.repeat(np.log(np.arange(18, 23)), 100)[:, None], 0.04).any()
    assert not find_clusters(np.random.default_rng(0).uniform(0, 3, (500, 1)), 0.04).any()


def test_a_concept_keeps_its_row_while_others_come_and_go():
    centres = update_centres(np.zeros((0, 2)), blobs([[0, 0], [1, 0]], [10, 30]), np.zeros(40, bool), 0.05)
    assert centres.round().tolist() == [[1, 0], [0, 0]]
    # The first is gone, the second has moved a little, and the largest is new.
    later = update_centres(centres, blobs([[0.1, 0], [1, 1]], [10, 50], 1), np.arange(60) < 10, 0.05)
    assert later[0].tolist() == centres[0].tolist()
    assert later[1:] == pytest.approx(np.array([[0.1, 0], [1, 1]]), abs=0.04)
