"""What grows with a study's size, at a usual size and at ten times that: CPU seconds and peak memory.

    python -m benchmarks.sizes [disk] [controls] [arms] [model] [tables] [image]

Run it from the checkout. Every sweep runs in one process, with 128 features from images of 8 by 8 pixels. Data and
features are cached before a sweep is timed.
"""

import json
import os
import re
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from PIL import Image
from rich.filesize import decimal

_SCALES = (1, 10)
_MEMORY_CAP = 4 * 10**9
_REFUSED = 2
_UNITS = {"bytes": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


@dataclass(frozen=True)
class Command:
    cpu: float
    memory: int
    exit_code: int
    output: str

    @property
    def verdict(self) -> str:
        return {0: "accepted", _REFUSED: "refused"}.get(self.exit_code, "crashed")


@dataclass(frozen=True)
class Row:
    input: str
    command: Command
    finding: str


def orchestrator(*arguments: str | Path, memory_cap: int | None = None) -> Command:
    def limit_memory() -> None:
        if memory_cap:
            resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))

    with TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "orchestrator", *map(str, arguments)]
        child = subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=limit_memory)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Command(usage.ru_utime + usage.ru_stime, memory, child.returncode, log.read())


@dataclass(frozen=True)
class Study:
    """An experiment in a folder of its own."""

    home: Path

    @classmethod
    def of(cls, home: Path, data: dict[str, Any], arms: dict[str, Any], seeds: int = 1) -> "Study":
        usual = {"backbone": "benchmarks.sizes_inputs:TinyBackbone", "precision": "float32"}
        (home / "study.yaml").write_text(json.dumps({**usual, "data": data, "seeds": seeds, "arms": arms}))
        return cls(home)

    @property
    def run(self) -> Path:
        return self.home / "run"

    def attempt(self, *flags: str, memory_cap: int | None = None) -> Command:
        places = "--out", self.run, "--cache", self.home / "cache"
        return orchestrator(
            "sweep", self.home / "study.yaml", "--in-process", *places, *flags, memory_cap=memory_cap
        )

    def sweep(self, *flags: str) -> Command:
        """If it fails, so does the benchmark."""
        if (command := self.attempt(*flags)).exit_code:
            sys.exit(command.output)
        return command


def patterns(classes: int, images: tuple[int, int, int], experiences: int) -> dict[str, Any]:
    options = {"count": classes, "images": images}
    return {"source": "benchmarks.sizes_inputs:NoisyPatterns", "options": options, "experiences": experiences}


def disk(home: Path, scale: int) -> Row:
    arms = {"cbm": {"method": "cbm", "epochs": 1}, "ridge": {"method": "ridge"}}
    study = Study.of(home, patterns(100, (45 * scale, 5 * scale, 10 * scale), 10), arms, seeds=3)
    said = re.search(
        rf"about ([0-9.,]+) (\w+) in {re.escape(str(study.run))}", study.sweep("--dry-run").output
    )
    assert said
    study.sweep("--until", "features")
    command = study.sweep()
    forecast = float(said[1].replace(",", "")) * _UNITS[said[2]]
    written = sum(path.stat().st_size for path in study.run.rglob("*") if path.is_file())
    finding = f"{decimal(int(forecast))} forecast, {decimal(written)} written"
    return Row(f"{6000 * scale:,} images, `cbm` and `ridge`, 3 seeds", command, finding)


def controls(home: Path, scale: int) -> Row:
    study = Study.of(home, patterns(100 * scale, (4, 1, 1), 10 * scale), {"cbm": {"method": "cbm"}})
    study.sweep("--until", "search")
    command = study.sweep("--until", "final")
    (manifest,) = study.run.glob("arms/cbm/seeds/*/manifest.json")
    (last_checkpoint, *_) = sorted(manifest.parent.glob("checkpoints/*/manifest.json"), reverse=True)
    training = json.loads(manifest.read_text())["meta"]["seconds"]
    after = manifest.stat().st_mtime - last_checkpoint.stat().st_mtime
    finding = f"training {training:.1f} s, and all controls {after:.1f} s, by the clock"
    return Row(f"{100 * scale:,} classes, {10 * scale} tasks, {500 * scale:,} concepts", command, finding)


def arms(home: Path, scale: int) -> Row:
    varied = {"ridge": {"method": "ridge", "vary": {"alpha": list(range(1, 10 * scale + 1))}}}
    study = Study.of(home, patterns(6, (20, 5, 20), 3), varied)
    study.sweep("--until", "features")
    command = study.sweep()
    pairs = len(json.loads((study.run / "results.json").read_text())["comparisons"])
    return Row(f"{10 * scale} arms, with the report", command, f"{pairs} pairs compared")


def model(home: Path, scale: int) -> Row:
    hidden = 1_500_000 * scale
    study = Study.of(home, patterns(10, (4, 1, 1), 2), {"er": {"method": "er", "hidden": hidden}})
    command = study.attempt("--dry-run", memory_cap=_MEMORY_CAP)
    return Row(f"`er` with {hidden:,} hidden units, in 4 GB", command, f"{command.verdict} in the dry run")


def _photographs(home: Path) -> Study:
    for number in range(20):
        (folder := home / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.effect_noise((16, 16), 64).save(folder / f"{number}.png")
    return Study.of(home, {"source": "folder", "path": "photos"}, {"ridge": {"method": "ridge"}})


def tables(home: Path, scale: int) -> Row:
    study, count = _photographs(home), 200 * scale + 1
    for number in range(count):
        (home / "photos" / f"notes-{number}.csv").write_text("day,weather\nMonday,rain\nTuesday,sun\n")
    command = study.attempt("--dry-run")
    return Row(f"{count:,} tables", command, f"{command.verdict} in the dry run")


def image(home: Path, scale: int) -> Row:
    study = _photographs(home)
    Image.new("1", (9000, 900 * scale)).save(home / "photos" / "a" / "large.png")
    command = study.attempt("--dry-run")
    return Row(f"An image of {8.1 * scale:g} megapixels", command, f"{command.verdict} in the dry run")


CASES: dict[str, Callable[[Path, int], Row]] = {
    case.__name__: case for case in (disk, controls, arms, model, tables, image)
}


def main(names: list[str]) -> None:
    if not set(names) <= set(CASES):
        sys.exit(__doc__)
    print("| Input | CPU | Peak memory | Finding |\n" + "|---" * 4 + "|")
    for name in names or CASES:
        for scale in _SCALES:
            with TemporaryDirectory() as home:
                row = CASES[name](Path(home).resolve(), scale)
            cost = f"{row.command.cpu:.0f} s | {row.command.memory / 1e9:.2f} GB"
            print(f"| {row.input} | {cost} | {row.finding} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
