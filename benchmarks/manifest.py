"""The CPU seconds of `orchestrator data`, with its start, as the rows and the columns grow tenfold.

    python -m benchmarks.manifest

The images are empty files, since the command opens none.
"""

import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

_CLASSES = 100


def _images(root: Path, count: int, folder_of: Callable[[int], str]) -> list[str]:
    files = [f"{folder_of(number)}/img_{number:07}.jpg" for number in range(count)]
    for folder in {folder_of(number) for number in range(count)}:
        (root / folder).mkdir(parents=True)
    for file in files:
        (root / file).touch()
    return files


def _split(number: int) -> str:
    return "test" if number // _CLASSES % 5 == 0 else "train"


def class_folders_with_lists(root: Path, count: int) -> list[str]:
    files = _images(root, count, lambda number: f"class{number % _CLASSES}")
    for split in ("train", "test"):
        lines = (
            f"{file} {number % _CLASSES}\n" for number, file in enumerate(files) if _split(number) == split
        )
        (root / f"{split}.txt").write_text("".join(lines))
    return []


def one_folder_with_a_table_of_ids(root: Path, count: int) -> list[str]:
    _images(root, count, lambda _: "images")
    rows = (f"img_{at:07},kind {at % _CLASSES},{_split(at)},p{at // 2},{at % 80}\n" for at in range(count))
    (root / "labels.csv").write_text("".join(["image_id,label,split,patient_id,age\n", *rows]))
    return []


def columns_of_concepts(root: Path, count: int) -> list[str]:
    files = _images(root, 200, lambda number: f"class{number % 10}")
    rows = [
        ",".join([file, *("01"[(row + at) % 3 > 0] for at in range(count))]) for row, file in enumerate(files)
    ]
    (root / "concepts.csv").write_text(
        "\n".join([",".join(["file", *(f"c{at}" for at in range(count))]), *rows])
    )
    return ["--set", "data.image_concepts=true"]


def _cost(write: Callable[[Path, int], list[str]], count: int) -> str:
    with TemporaryDirectory() as home:
        flags = write(root := Path(home, "data"), count)
        command = [
            sys.executable,
            "-m",
            "orchestrator",
            "data",
            str(root),
            "--out",
            f"{home}/manifest.csv",
            *flags,
        ]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{count:,} in {seconds:.1f} s" + (f" ({done.stderr.strip()[-90:]})" if done.returncode else "")


def main() -> None:
    cases = {
        class_folders_with_lists: (10_000, 100_000),
        one_folder_with_a_table_of_ids: (10_000, 100_000),
        columns_of_concepts: (1_000, 10_000, 10_001, 100_000),
    }
    for write, counts in cases.items():
        print(
            f"{write.__name__.replace('_', ' ')}: {', '.join(_cost(write, count) for count in counts)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
