"""A run folder's results: `results.json`, `trials.parquet` and each seed's metrics in `arms/<arm>/metrics/`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from datagen.common.keys import content_key
from datagen.common.records import Json
from datagen.storage.result import Result
from orchestrator.report.results.over_seeds import (
    above_chance,
    above_untrained,
    comparisons,
    intervals,
    summary,
)
from orchestrator.report.results.own_metrics import stored_metrics
from orchestrator.report.results.terms import Terms
from orchestrator.report.results.trials_table import trials_table
from orchestrator.run_folder.layout import RESULTS, ArmFolder, RunFolder
from orchestrator.run_folder.results_json import ArmResults, FailedSeed, Results, SearchResults, SeedResults
from orchestrator.run_folder.run_json import ArmRecord
from orchestrator.run_folder.search_json import FinalRecord, SearchRecord
from orchestrator.upgrade.faults import faults_of
from trainables.evaluation import scoring
from trainables.evaluation.answers import Answers
from trainables.evaluation.headline import headline_metric
from trainables.evaluation.run_record import run_record
from trainables.evaluation.scores import ScoredRun
from trainables.training.scenarios import SCENARIOS


class FinalRun(NamedTuple):
    arm: ArmFolder
    result: Result


def collect_results(run: RunFolder, *, keep_scores: bool = False) -> Results:
    """The results that have finished so far. Only `keep_scores` writes anything."""
    record = run.record()
    arms, terms = {}, {}
    for name, arm in record.arms.items():
        arms[name], terms[name] = _arm_results(run, name, arm, keep_scores)
    for name, control in _shuffled_controls(record.arms).items():
        arms[name].shuffled_control = control
    _note_stale_ablations(arms)
    return Results(
        experiment=record.experiment,
        description=record.description,
        command=record.command,
        arms=arms,
        comparisons=comparisons(arms, terms),
        timings=record.timings,
        provenance=record.provenance,
    )


def arm_results(run: RunFolder, name: str, arm: ArmRecord) -> ArmResults:
    """One arm of `collect_results`, without reading the others. Its scores are kept."""
    return _arm_results(run, name, arm, keep_scores=True)[0]


def write_results(run: RunFolder) -> Results:
    results = collect_results(run, keep_scores=True)
    _archive_results(run, keep_unless=(content := results.as_json()))
    run.folder.write_json(RESULTS, content)
    run.folder.write("trials.parquet", trials_table(results))
    return results


def _archive_results(run: RunFolder, keep_unless: Json) -> None:
    """Copy `results.json` into `history/` if it has a seed that the new results lack.

    It reads only the keys that it compares, so that a file with any other gap is still kept.
    """

    def scores(results: Json) -> set[str]:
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


def _arm_results(run: RunFolder, name: str, arm: ArmRecord, keep_scores: bool) -> tuple[ArmResults, Terms]:
    folder, spec = run.arm(name, arm), arm.spec
    search = folder.read_search()
    final = _current(folder.read_final(), search)
    seeds, failed, terms = _final_runs(arm, folder, search, final, keep_scores)
    has_all_runs = final is not None and len(seeds) + len(failed) == len(final.seeds)
    damage = folder.damaged_seeds() if final and not has_all_runs else {}
    headline = headline_metric(SCENARIOS[arm.kind])
    return ArmResults(
        method=spec.method,
        backbone=spec.backbone.name,
        setting=spec.setting,
        kind=arm.kind,
        headline=headline,
        data=arm.identity["data.content"],
        tasks=arm.tasks,
        true_concepts=arm.true_concepts,
        true_rules=arm.true_rules,
        varied=arm.varied,
        shots=spec.data.shots,
        folds=spec.data.folds,
        blurry=spec.data.blurry or None,
        one_pass=spec.data.one_pass,
        shows_validation=spec.show_validation or None,
        evaluated_on=final.scored_on if final else None,
        finished=search.finished and (search.best_config is None or has_all_runs),
        search=_search_results(arm, search),
        best_config=search.best_config,
        seeds=seeds,
        failed_seeds=failed,
        training_seconds=_training_seconds(folder, seeds),
        backbone_parameters=arm.backbone_parameters,
        summary=summary(seeds),
        intervals=intervals(seeds, terms),
        above_untrained=above_untrained(seeds),
        own_metrics=terms.own_metrics,
        above_chance=above_chance(seeds, terms, headline),
        paper=spec.paper,
        outdated=faults_of(arm, folder),
        notes=[*arm.notes, *(f"{name}, seed {seed}: {text}" for seed, text in damage.items())],
        data_notes=arm.data_notes,
        data_card=arm.card.shown() if arm.card else None,
    ), terms


def _search_results(arm: ArmRecord, search: SearchRecord) -> SearchResults:
    return SearchResults(
        tasks=arm.identity["search.tasks"],
        space=arm.space,
        trials=search.trials,
        others=search.others,
        metric=search.metric,
        mode=search.mode,
        budget=search.budget * arm.spec.search.seeds or None,
        winner=arm.winner,
        first_run=search.first_run,
    )


def _training_seconds(folder: ArmFolder, seeds: Sequence[SeedResults]) -> dict[int, float]:
    stored = folder.seed_results()
    times = {seed.seed: run_record(stored[seed.seed]).training_seconds for seed in seeds}
    return {seed: round(seconds, 3) for seed, seconds in times.items() if seconds is not None}


def _note_stale_ablations(arms: Mapping[str, ArmResults]) -> None:
    """A sweep of the winner alone may have changed its choice."""
    for name, arm in arms.items():
        winner = arms.get(arm.search.winner or "")
        pairs = zip(arm.searches, winner.searches, strict=False) if winner else ()
        configs = [(ours.best_config or {}, theirs.best_config or {}) for ours, theirs in pairs]
        if arm.seeds and any(
            ours.get(key) != theirs.get(key) for ours, theirs in configs for key in arm.search.space
        ):
            arm.notes.append(f"{arm.search.winner} has since chosen another config. Run {name} again.")


def _current(final: FinalRecord | None, search: SearchRecord) -> FinalRecord | None:
    """The final runs, if they are those of the searches' best configs. Those may have gained a key since."""
    if not final or final.search != search.key or search.best_config is None:
        return None
    used = final.configs or [final.config] * len(final.seeds)
    pairs = zip(used, search.chosen_configs(len(used)), strict=True)
    return final if all(config.items() <= best.items() for config, best in pairs) else None


def _final_runs(
    arm: ArmRecord, folder: ArmFolder, search: SearchRecord, final: FinalRecord | None, keep_scores: bool
) -> tuple[list[SeedResults], list[FailedSeed], Terms]:
    seeds, failed, answers, own_metrics = [], [], {}, {}
    configs = dict(enumerate(search.chosen_configs(len(final.seeds)), final.first_run)) if final else {}
    for number, result in folder.finished_seeds().items() if final else ():
        if (record := run_record(result)).status != "completed":
            failed.append(FailedSeed(seed=number, config=configs[number], cause=record.cause or ""))
            continue
        scored = seed_scores(folder, result, keep_scores)
        seeds.append(seed := SeedResults(seed=number, config=configs[number], **dict(scored.scores)))
        answers[number], own_metrics[number] = (
            Answers.from_text(scored.answers),
            stored_metrics(folder, result),
        )
        for name, metric in own_metrics[number].items():
            seed.metrics[name] = metric.value
            seed.undefined.pop(name, None)  # It was stored before one of ours had that name.
            if metric.reason:
                seed.undefined[name] = metric.reason
    return seeds, failed, Terms(arm.kind, answers, own_metrics, arm.spec.data.folds or 1)


def terms_of(runs: Mapping[int, FinalRun], arm: ArmResults) -> Terms:
    """For comparing an arm of `collect_results` with those of other runs."""
    completed = {seed.seed: runs[seed.seed] for seed in arm.seeds}
    answers = {seed: Answers.from_text(seed_scores(*run, False).answers) for seed, run in completed.items()}
    own_metrics = {seed: stored_metrics(*run) for seed, run in completed.items()}
    return Terms(arm.kind, answers, own_metrics, arm.runs_a_seed)


def _shuffled_controls(arms: Mapping[str, ArmRecord]) -> dict[str, str]:
    """For an arm, the first that differs from it only in having shuffled lists, and in its search."""

    def design(arm: ArmRecord) -> str:
        searched = ("concepts", "search.", "space.")
        identity = {key: value for key, value in arm.identity.items() if not key.startswith(searched)}
        return content_key(identity, {**arm.spec.concepts.as_json(), "shuffle": None})

    having = {name: arm for name, arm in arms.items() if "concepts" in arm.identity}
    shuffled = [name for name, arm in having.items() if arm.spec.concepts.shuffle is not None]
    controls = {design(having[name]): name for name in reversed(shuffled)}
    found = {name: controls.get(design(arm)) for name, arm in having.items() if name not in shuffled}
    return {name: control for name, control in found.items() if control}


def seed_scores(arm: ArmFolder, result: Result, keep: bool) -> ScoredRun:
    """The scores of `result`. They are stored only with `keep`, and a damaged copy is computed again."""
    folder, name = arm.folder / "metrics", f"{result.folder.name}.json"
    key = content_key(scoring.VERSION, result.entries(), result.meta())
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        stored = folder.read_json(name)
        if stored["key"] == content_key(key, stored["scores"]):
            return ScoredRun.model_validate(stored["scores"])
    scored = scoring.score_run(result)
    if keep:
        content = scored.as_json()
        folder.write_json(name, {"key": content_key(key, content), "scores": content})
    return scored
