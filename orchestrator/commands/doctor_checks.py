"""The work of `orchestrator doctor`. On one machine it neither starts nor imports Ray."""

import socket
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from datagen.common.errors import UserError
from datagen.common.this_machine import ask_gpus, check_versions, gpu_problem, versions
from datagen.features.backbones.hub import Access, resolve
from datagen.prolog import engine
from datagen.storage.folder import Folder
from orchestrator.engine.cluster.capacity import will_embed
from orchestrator.engine.cluster.start import ray_session
from orchestrator.engine.cluster.survey import ask_nodes, nodes_that_are_up
from orchestrator.run_folder.layout import default_cache, default_runs
from trainables.contract.devices import Check, device_checks

Outcome = tuple[str, str | None]
"""A check's name, and its problem with the fix."""

_PROBE = b"doctor"
_LOCK = Path(__file__).parents[2] / "requirements.lock"


@dataclass(frozen=True)
class Wanted:
    """What the driver expects of every node."""

    folders: dict[str, Folder]
    """By flag. The driver has written `probe` into each."""
    probe: str
    versions: dict[str, str]
    model: str
    access: Access


def check_up(address: str | None, out: str | None, cache: str | None, model: str) -> bool:
    """Print a line for each check on each node, and return whether all passed."""
    folders = {
        "--out": Folder(out) if out else default_runs(),
        "--cache": Folder(cache) if cache else default_cache(),
    }
    wanted, results = Wanted({}, f".doctor-{uuid.uuid4().hex}", versions(), model, Access({})), []
    try:
        for flag, folder in folders.items():
            results.append(_outcome((f"writing {folder}", partial(_write_probe, wanted, flag, folder), "")))
        _print(socket.gethostname(), results)
        if will_embed(address):
            results += _print("", map(_outcome, _node_checks(wanted, alone=True)))
        else:
            results += _on_cluster(address, replace(wanted, access=Access.here()))
    finally:
        for folder in wanted.folders.values():
            folder.delete(wanted.probe)
    failed = sum(problem is not None for _, problem in results)
    print(
        f"\n{failed} of {len(results)} checks failed." if failed else f"\nAll {len(results)} checks passed."
    )
    return not failed


def _on_cluster(address: str | None, wanted: Wanted) -> list[Outcome]:
    results = []
    with ray_session(address, name="doctor"):
        for node, found in ask_nodes(partial(_node_outcomes, wanted), nodes_that_are_up(), with_gpus=True):
            results += _print(f"node {node['NodeManagerAddress']}", found)
    print("\nNodes that are not up were not checked.")
    return results


def _node_outcomes(wanted: Wanted) -> list[Outcome]:
    wanted.access.grant()
    return [_outcome(check) for check in _node_checks(wanted, alone=False)]


def _node_checks(wanted: Wanted, alone: bool) -> Iterator[Check]:
    import torch

    yield "Prolog", _runs_prolog, ""
    if not alone:
        yield (
            "the driver's versions",
            partial(check_versions, wanted.versions, versions(), socket.gethostname()),
            "",
        )
        for flag, folder in wanted.folders.items():
            fix = f"Give {flag} a folder that every node mounts, or an s3:// path and each node its credentials."
            yield f"reading {folder}", partial(_read_probe, folder, wanted.probe), fix
    if _LOCK.is_file():
        yield "the locked versions", _has_locked_versions, "Run `make setup`."
    yield f"access to {wanted.model}", partial(_reaches, wanted.model), ""
    devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if devices or ask_gpus("index"):
        yield "torch on the GPU", gpu_problem, "To do without GPUs, give a sweep --set gpus=0."
    for device in devices if devices and not gpu_problem() else ["cpu"]:
        yield from ((f"{device}: {name}", check, fix) for name, check, fix in device_checks(device))


def _outcome(check: Check) -> Outcome:
    name, find_problem, fix = check
    try:
        problem = find_problem()
    except UserError as error:
        return name, str(error)
    except Exception as error:  # Whatever a broken library raises is the finding.
        problem = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return name, problem and f"{problem.rstrip('.')}. {fix}".strip()


def _print(title: str, outcomes: Iterable[Outcome]) -> list[Outcome]:
    if title:
        print(title)
    results = []
    for name, problem in outcomes:
        print(f"  FAILED  {name}: {problem}" if problem else f"  ok      {name}", flush=True)
        results.append((name, problem))
    return results


def _write_probe(wanted: Wanted, flag: str, folder: Folder) -> None:
    folder.check_writable(flag)
    folder.write(wanted.probe, _PROBE)
    wanted.folders[flag] = folder


def _read_probe(folder: Folder, probe: str) -> str | None:
    return (
        None
        if folder.exists(probe) and folder.read(probe) == _PROBE
        else "it lacks what the driver wrote there"
    )


def _runs_prolog() -> None:
    engine.start()


def _reaches(model: str) -> None:
    resolve(model)


def _has_locked_versions() -> str | None:
    locked = dict(line.split("==") for line in _LOCK.read_text().splitlines() if "==" in line)
    differing = [
        f"{name} is {version}, not {locked[name]}"
        for name, version in versions().items()
        if locked.get(name, version) != version
    ]
    return "; ".join(differing) or None
