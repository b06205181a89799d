"""The command, versions and data that give a run's numbers."""

import json
from collections.abc import Iterator
from typing import Any

from datagen.common.records import Json
from orchestrator.report.content.blocks import Block, Code, Fold
from orchestrator.report.results.study import Study
from orchestrator.run_folder.results_json import Results


def reproduction(study: Study) -> list[Block]:
    if len(study.runs) == 1:
        return _of_run(next(iter(study.runs.values())))
    return [Fold(label, _of_run(run), open=True) for label, run in study.runs.items()]


def _of_run(run: Results) -> list[Block]:
    provenance = run.provenance.as_json()
    by_arm = provenance.pop("arms", {})
    seconds = {stage: value for stage, value in run.timings.items() if stage != "report"}
    arms = {
        name: {**by_arm.get(name, {}), "method": arm.method, "config": arm.best_config}
        for name, arm in run.arms.items()
    }
    notes = list(dict.fromkeys(note for arm in run.arms.values() for note in arm.data_notes))
    return [
        *([Code(run.command)] if run.command else []),
        Fold("Versions and hardware", [_listing({**provenance, "seconds": seconds})], open=True),
        Fold("Each arm's data, models and config", [_listing(arms)]),
        *([Fold("Notes on the data", notes)] if notes else []),
    ]


def _listing(content: Json) -> Code:
    def lines(entries: Json, indent: str) -> Iterator[str]:
        for key, value in entries.items():
            if not isinstance(value, dict):
                yield f"{indent}{key}: {_exact(value)}"
            elif any(isinstance(inner, dict) for inner in value.values()):
                yield from (f"{indent}{key}:", *lines(value, indent + "  "))
            else:
                pairs = ", ".join(f"{name}={_exact(inner)}" for name, inner in value.items())
                yield f"{indent}{key}: {pairs}"

    return Code("\n".join(lines(content, "")))


def _exact(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
