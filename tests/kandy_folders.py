"""A small curriculum, written in the public folder format."""

from datagen.kandy.folder import write_annotations, write_task
from datagen.kandy.source import KandySource
from tests.commands import ROOT

CURRICULUM = ROOT / "examples" / "curriculum.yml"


def write_kandy_folder(out):
    """Three tasks of 12, 6 and 6 images. Returns their samples."""
    source = KandySource(str(CURRICULUM), train_size=12, val_size=6, test_size=6)
    tasks = [list(source.read_group(index).samples) for index in range(3)]
    for index, samples in enumerate(tasks):
        write_task(out, index, samples)
    write_annotations(out, tasks, source.describe().groups, [])
    return tasks
