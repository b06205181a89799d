import shutil

import pytest

from orchestrator.report.build import report_runs
from tests.orchestrator.report.run_folders import write_binary_run, write_class_run


@pytest.fixture(scope="session")
def binary_run(tmp_path_factory):
    """A finished run with hostile names, and its report. Tests must not change it."""
    path = write_binary_run(tmp_path_factory.mktemp("binary"))
    report_runs([path])
    return path


@pytest.fixture(scope="session")
def class_run(tmp_path_factory):
    """The same for classes, with one seed."""
    path = write_class_run(tmp_path_factory.mktemp("classes"))
    report_runs([path])
    return path


@pytest.fixture
def copy(class_run, tmp_path):
    return shutil.copytree(class_run, tmp_path / "copy")
