"""Writing a report, unless the one in the folder shows the same."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.keys import content_key
from datagen.storage.folder import Folder
from datagen.storage.lock import is_held
from datagen.storage.result import DamagedResultError, Result
from orchestrator.report.results.collecting import collect_results, write_results
from orchestrator.report.results.own_metrics import add_metrics
from orchestrator.report.results.study import Study, study_of
from orchestrator.report.tables.paper_table import TableOptions, chosen_groups
from orchestrator.run_folder.layout import RECORD, default_runs
from orchestrator.upgrade.run_folders import open_run

PAGE = "report.html"
_MANIFEST = ".report.json"
VERSION = 8
"""Raise this when the same results are drawn differently: stored reports are then written again."""


def report_runs(
    paths: Sequence[str | Path], out: str | Path | None = None, metrics: Sequence[str] = ()
) -> tuple[Study, Folder]:
    """Report on the runs at `paths`, without their locks. Only `metrics` are written outside `out`."""
    runs = [open_run(folder) for folder in dict.fromkeys(map(Folder, paths))]
    for run in runs:
        run.record()
    folder = Folder(out) if out else runs[0].folder if len(runs) == 1 else default_runs() / "comparison"
    in_place = [folder] == [run.folder for run in runs]
    if not in_place and folder.exists(RECORD):
        raise UserError(
            f"{folder} holds a run, whose own report this would replace. Give --out another folder."
        )
    folder.check_writable("--out")
    for arm in (arm for run in runs for arm in run.arms().values() if metrics):
        add_metrics(arm, metrics)
    if in_place and not is_held(folder):  # A running sweep alone writes its results.json.
        study = study_of([(runs[0], write_results(runs[0]))])
    else:
        study = study_of([(run, collect_results(run, keep_scores=in_place)) for run in runs])
    write_report(study, folder)
    return study, folder


def curves_figure(study: Study, options: TableOptions) -> bytes:
    """The PDF of `report --figure`."""
    from orchestrator.report.figures.canvas import report_style
    from orchestrator.report.sections.curves import accuracy_curves

    groups, labels = chosen_groups(study, replace(options, latex_labels=()))  # Matplotlib sets no LaTeX.
    if not groups:
        raise UserError(
            "None of these arms has a final run yet, so there is no figure. Let the sweep finish."
        )
    with report_style():
        return accuracy_curves(study, groups, labels).pdf


def write_report(study: Study, folder: Folder, *, force: bool = False) -> bool:
    """Write the page, `tables/` and `figures/`, and remove those files of an earlier report that it lacks.

    False means that the folder's report was up to date.
    """
    stored, key = Result(folder, _MANIFEST), _key(study)
    try:
        before, same = stored.files(), stored.meta()["key"] == key and stored.is_complete(deep=True)
    except DamagedResultError:
        before, same = [], False
    if same and not force:
        return False
    from orchestrator.report.rendering import render  # matplotlib is slow to import.

    page, files = render(study)
    stored.write({**files, PAGE: page}, {"key": key})
    for name in set(before) - {*files, PAGE}:
        folder.delete(name)
    return True


def _key(study: Study) -> str:
    """All that a report shows. Its own time is not shown."""
    shown = {
        name: run.model_dump(mode="json", exclude={"timings": {"report"}}) for name, run in study.runs.items()
    }
    pictured = [study.first_seed(name).entries() for name in study.scored]
    return content_key(VERSION, shown, list(study.arms), pictured)
