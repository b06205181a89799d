"""`objects-rules` against Popper (Cropper and Morel 2021), on the same tables of symbols.

python -m benchmarks.popper TABLES "python popper/popper.py" [--noisy TASK]...

Popper has a minute for each task. The rule that it prints is scored by SWI-Prolog, whatever it says of it.
"""

import argparse
import re
import resource
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from datagen.manifest.symbolic_source import SymbolicSource
from datagen.protocol.source import Sample
from datagen.protocol.symbols import SymbolicScene
from orchestrator import RuleModel, load_model, run_sweep

_ARM, _SECONDS = "objects-rules", 60


def export(model: RuleModel, samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """The samples in the order of their numbers in the export."""
    yes, no = ([each for each in samples if each.label == label] for label in (1, 0))
    positives, negatives = (
        [SymbolicScene.stored(each.scene, each.image) for each in side] for side in (yes, no)
    )
    model.export_to_popper(positives, negatives, folder)
    return [*yes, *no]


def poppers_rule(command: Sequence[str], folder: Path) -> tuple[str, float]:
    """The last that it printed, even if it then failed, with its CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    limited = [
        "timeout",
        "--signal=KILL",
        str(2 * _SECONDS),
        *command,
        str(folder),
        "--timeout",
        str(_SECONDS),
    ]
    printed = subprocess.run(
        limited, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    programs = re.findall(r"(?:.*valid\(\w+\) *:-.*\n)+", printed.stdout)
    if printed.returncode == 1 and not programs:
        raise SystemExit(printed.stdout)
    return "\n".join(re.findall(r"valid\(.*", programs[-1])) if programs else "", seconds


def accepted(rule: str, folder: Path) -> set[int]:
    """The numbers of the export's scenes for which it holds."""
    (folder / "rule.pl").write_text(f":- dynamic valid/1.\n:- style_check(-singleton).\n{rule}\n")
    goal = "forall(((pos(valid(S)) ; neg(valid(S))), once(valid(S))), writeln(S))"
    command = ["swipl", "-q", "-g", goal, "-t", "halt", "bk.pl", "exs.pl", "rule.pl"]
    return {int(name[1:]) for name in subprocess.check_output(command, cwd=folder, text=True).split()}


def race(tables: Path, popper: Sequence[str], noisy: Sequence[str], home: Path) -> None:
    run = run_sweep(
        "scenes", data=tables, arms=[_ARM], seeds=1, out=home / "run", cache=home, in_process=True
    )
    assert run
    arm = run.results["arms"][_ARM]
    model, source, theirs = load_model(home / "run"), SymbolicSource(tables), []
    assert isinstance(model, RuleModel)
    ours = arm["seeds"][0]["accuracy_matrix"][-1]
    for number, task in enumerate(source.describe().groups):
        samples = list(source.read_group(number).samples)
        export(model, [each for each in samples if each.split == "train"], home / f"train-{number}")
        rule, seconds = poppers_rule([*popper, *["--noisy"] * (task in noisy)], home / f"train-{number}")
        scenes = export(model, samples, home / f"all-{number}")
        holds = accepted(rule, home / f"all-{number}")
        right = [(at in holds) == each.label for at, each in enumerate(scenes) if each.split == "test"]
        theirs.append((float(np.mean(right)), seconds))
        print(f"{task}: ours {ours[number]:.3f}, Popper {np.mean(right):.3f} in {seconds:.0f} CPU s")
        print(rule or "Popper printed no rule.", flush=True)
    accuracy, seconds = np.mean(theirs, axis=0)
    our_seconds = arm["training_seconds"]["0"] / len(ours)
    print(
        f"Mean: ours {np.mean(ours):.3f} in {our_seconds:.1f} s, Popper {accuracy:.3f} in {seconds:.0f} CPU s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("popper", type=shlex.split, help="the command that runs Popper")
    parser.add_argument("--noisy", action="append", default=[], help="a task in which Popper may make errors")
    arguments = parser.parse_args()
    if not shutil.which(arguments.popper[0]):
        raise SystemExit(f"{arguments.popper[0]} was not found. Install Popper, and give its command.")
    with tempfile.TemporaryDirectory() as home:
        race(arguments.tables, arguments.popper, arguments.noisy, Path(home))


if __name__ == "__main__":
    main()
