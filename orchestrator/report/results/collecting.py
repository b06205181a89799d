"""A run folder's results: `results.json`, `trials.parquet` and each seed's metrics in `arms/<arm>/metrics/`."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from datagen.common.keys import content_key
from datagen.storage.result import Result
from orchestrator.report.results.over_seeds import (
    above_chance,
    above_untrained,
    comparisons,
    intervals,
    summary,
)
from orchestrator.report.results.own_metrics import stored_metrics
from orchestrator.report.results.searches import searches_in
from orchestrator.report.results.terms import Terms
from orchestrator.run_folder.layout import RESULTS, ArmFolder, Entry, RunFolder
from orchestrator.upgrade.faults import faults_of
from trainables.metrics import scoring
from trainables.metrics.answers import Answers
from trainables.metrics.headline import headline_metric
from trainables.training.scenarios import SCENARIOS

FORMAT = 1


def collect_results(run: RunFolder, *, keep_scores: bool = False) -> dict[str, Any]:
    """The results that have finished so far. Only `keep_scores` writes anything."""
    record = run.record()
    arms, terms = {}, {}
    for name, entry in record["arms"].items():
        arms[name], terms[name] = _arm_results(run, name, entry, keep_scores)
    for name, control in _shuffled_controls(record["arms"]).items():
        arms[name]["shuffled_control"] = control
    return {
        "format": FORMAT,
        "experiment": record["experiment"],
        "description": record.get("description", ""),
        "command": record.get("command"),
        "arms": arms,
        "comparisons": comparisons(arms, terms),
        "timings": record["timings"],
        "provenance": record.get("provenance", {}),
    }


def arm_results(run: RunFolder, name: str, entry: Entry) -> dict[str, Any]:
    """One arm of `collect_results`, without reading the others. Its scores are kept."""
    return _arm_results(run, name, entry, keep_scores=True)[0]


def write_results(run: RunFolder) -> dict[str, Any]:
    results = collect_results(run, keep_scores=True)
    archive_results(run, keep_unless=results)
    run.folder.write_json(RESULTS, results)
    run.folder.write("trials.parquet", _trials_table(results))
    return results


def archive_results(run: RunFolder, keep_unless: dict[str, Any]) -> None:
    """Copy `results.json` into `history/` if it has a seed that the new results lack."""

    def scores(results: dict[str, Any]) -> set[str]:
        return {
            content_key(name, arm["best_config"], arm["evaluated_on"], seed["seed"], seed["accuracy_matrix"])
            for name, arm in results["arms"].items()
            for seed in arm["seeds"]
        }

    try:
        before = run.folder.read_json(RESULTS)
        lost = scores(before) - scores(keep_unless)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return
    if lost:
        run.keep_in_history(before)


def _arm_results(
    run: RunFolder, name: str, arm: dict[str, Any], keep_scores: bool
) -> tuple[dict[str, Any], Terms]:
    folder, spec = run.arm(name, arm), arm["spec"]
    search, final = folder.read_search(), folder.read_final()
    current = _is_current(final, search, folder)
    seeds, failed, own = _scored_seeds(folder, keep_scores) if current else ([], [], {})
    configs = folder.chosen_configs(len(final["seeds"])) if current else []
    for seed in (*seeds, *failed):
        seed["config"] = configs[seed["seed"]]
    answers = {seed["seed"]: Answers.from_text(seed.pop("answers")) for seed in seeds}
    terms = Terms(arm["kind"], answers, own, spec["data"].get("folds") or 1)
    headline = headline_metric(SCENARIOS[arm["kind"]])
    finished = current and len(seeds + failed) == len(final["seeds"])
    damage = folder.damaged_seeds() if current and not finished else {}
    return {
        "method": spec["method"],
        "backbone": spec["backbone"]["name"],
        "setting": spec["setting"],
        "kind": arm["kind"],
        "headline": headline,
        "data": arm["identity"]["data.content"],
        "tasks": arm["tasks"],
        "true_concepts": arm["true_concepts"],
        "true_rules": arm.get("true_rules"),
        **_where_set(arm),
        "evaluated_on": final["scored_on"] if current else None,
        "finished": bool(search.get("finished")) and (search["best_config"] is None or finished),
        "search": _search_results(arm, search),
        "best_config": search.get("best_config"),
        "seeds": seeds,
        "failed_seeds": failed,
        "summary": summary(seeds),
        "intervals": intervals(seeds, terms),
        "above_untrained": above_untrained(seeds),
        "own_metrics": list(dict.fromkeys(metric for each in own.values() for metric in each)),
        "above_chance": above_chance(seeds, terms, headline),
        "paper": spec["paper"],
        "outdated": faults_of(arm, folder),
        "notes": [*arm["notes"], *(f"{name}, seed {seed}: {text}" for seed, text in damage.items())],
        "data_notes": arm.get("data_notes", []),
        "data_card": arm.get("card"),
    }, terms


def _search_results(arm: dict[str, Any], search: dict[str, Any]) -> dict[str, Any]:
    return {
        "tasks": arm["identity"]["search.tasks"],
        "space": arm["space"],
        "trials": search.get("trials", []),
        "others": search.get("others", []),
        **{key: search[key] for key in ("metric", "mode") if key in search},
    }


def _where_set(arm: dict[str, Any]) -> dict[str, Any]:
    data = arm["spec"]["data"]
    fields = {"varied": arm.get("varied"), "shots": data.get("shots"), "folds": data.get("folds")}
    fields["shows_validation"] = arm["spec"].get("show_validation")
    return {key: value for key, value in fields.items() if value}


def _is_current(final: dict[str, Any], search: dict[str, Any], folder: ArmFolder) -> bool:
    """Whether the final runs are those of the searches' best configs, which may have gained a newer key since."""
    if not final or final["search"] != search.get("key"):
        return False
    used = final.get("configs") or [final["config"]] * len(final["seeds"])
    chosen = folder.chosen_configs(len(used))
    return bool(chosen) and all(own.items() <= best.items() for own, best in zip(used, chosen, strict=True))


def _scored_seeds(
    folder: ArmFolder, keep_scores: bool
) -> tuple[list[dict[str, Any]], list[dict[str, Any]], dict[int, dict[str, Any]]]:
    """The entries of the completed seeds and of the failed ones, and each completed seed's own metrics."""
    seeds, failed, own = [], [], {}
    for seed, result in folder.finished_seeds().items():
        meta = result.meta()
        if meta["status"] != "completed":
            failed.append({"seed": seed, "cause": meta["cause"]})
            continue
        seeds.append(scores := {"seed": seed, **seed_scores(folder, result, keep_scores)})
        own[seed] = stored_metrics(folder, result)
        for metric, entry in own[seed].items():
            scores["metrics"][metric] = entry.get("value")
            scores["undefined"].pop(metric, None)  # A newer metric of ours may have its name.
            if "reason" in entry:
                scores["undefined"][metric] = entry["reason"]
    return seeds, failed, own


def terms_of(folder: ArmFolder, arm: dict[str, Any]) -> Terms:
    """For comparing an arm of `collect_results` with those of other runs."""
    stored = folder.seed_results()
    texts = {
        seed["seed"]: seed_scores(folder, stored[seed["seed"]], False)["answers"] for seed in arm["seeds"]
    }
    own = {seed: stored_metrics(folder, stored[seed]) for seed in texts}
    return Terms(
        arm["kind"], {seed: Answers.from_text(text) for seed, text in texts.items()}, own, arm.get("folds", 1)
    )


def _shuffled_controls(entries: dict[str, Any]) -> dict[str, str]:
    """For an arm, the first that differs from it only in having shuffled lists, and in its search."""

    def design(entry: dict[str, Any]) -> str:
        searched = ("concepts", "search.", "space.")
        identity = {key: value for key, value in entry["identity"].items() if not key.startswith(searched)}
        return content_key(identity, {**entry["spec"]["concepts"], "shuffle": None})

    having = {name: entry for name, entry in entries.items() if "concepts" in entry["identity"]}
    shuffled = [name for name, entry in having.items() if entry["spec"]["concepts"]["shuffle"] is not None]
    controls = {design(having[name]): name for name in reversed(shuffled)}
    found = {name: controls.get(design(entry)) for name, entry in having.items() if name not in shuffled}
    return {name: control for name, control in found.items() if control}


def _trials_table(results: dict[str, Any]) -> bytes:
    """A row for each trial of each arm, with a `config.` column for each key."""
    rows = [
        {
            "arm": name,
            "search": search.number,
            "trial": number,
            **{
                key: trial[key]
                for key in ("status", "val_accuracy", "score", "seconds", "cause")
                if key in trial
            },
            "best": trial["config"] == search.best_config,
            **{f"config.{key}": value for key, value in trial["config"].items()},
        }
        for name, arm in results["arms"].items()
        for search in searches_in(arm)
        for number, trial in enumerate(search.trials)
    ]
    columns = {}
    for column in dict.fromkeys(key for row in rows for key in row):
        values = [row.get(column) for row in rows]
        try:
            columns[column] = pa.array(values)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # Two methods gave the same key different types.
            columns[column] = pa.array([None if value is None else json.dumps(value) for value in values])
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def seed_scores(arm: ArmFolder, result: Result, keep: bool) -> dict[str, Any]:
    """The scores of `result`. They are stored only with `keep`, and a damaged copy is computed again."""
    folder, name = arm.folder / "metrics", f"{result.folder.name}.json"
    key = content_key(scoring.VERSION, result.entries(), result.meta())
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored = folder.read_json(name)
        if stored["key"] == content_key(key, stored["scores"]):
            return stored["scores"]
    scores = scoring.score_run(result)
    if keep:
        folder.write_json(name, {"key": content_key(key, scores), "scores": scores})
    return scores
