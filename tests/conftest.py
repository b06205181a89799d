import pytest
from hypothesis.internal.conjecture import providers

from tests.commands import FinishedSweep, run_command

# Hypothesis would draw on the literals of all imported code, so that any edit changed its seeded examples.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """`sweep kandy2 --smoke` from nothing, in a folder outside the checkout. Tests must not change it."""
    home = tmp_path_factory.mktemp("smoke") / "a földer"
    home.mkdir()
    output = run_command("sweep", "kandy2", "--smoke", "--cache", "cache", cwd=home)
    return FinishedSweep(home / "runs" / "kandy2-smoke", home / "cache", output)


@pytest.fixture(scope="session")
def photo_sweep(tmp_path_factory):
    """MC², two baselines and class means on six classes of coloured squares, with tiny encoders."""
    from tests.photo_experiment import write_photo_experiment

    home = tmp_path_factory.mktemp("photos")
    output = run_command("sweep", write_photo_experiment(home), "--out", "run", "--cache", "cache", cwd=home)
    return FinishedSweep(home / "run", home / "cache", output)
