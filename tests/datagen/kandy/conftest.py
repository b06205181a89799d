"""Small curricula written on the fly."""

import pytest
import yaml

from datagen.kandy.source import KandySource


@pytest.fixture
def source_of(tmp_path):
    """Makes a source from tasks, each given by what it changes in a task that tells red from the rest."""

    def source_of(*changes, config=None, **options):
        base = {
            "name": "reds",
            "samples": 12,
            "train_split": 0.5,
            "val_split": 0.25,
            "positive_rule": "valid(C) :- contains(C, X), extract_color(X, red).",
            "positive_set": [{"any_quadrant": [{"color": "red"}]}],
            "negative_set": [{"any_quadrant": [{"color": None}]}],
        }
        path = tmp_path / "my tâches.yml"
        path.write_text(yaml.safe_dump([base | change for change in changes or [{}]], sort_keys=False))
        if config is not None:
            (tmp_path / "config.yml").write_text(config, encoding="utf-8")
            options["config"] = str(tmp_path / "config.yml")
        return KandySource(str(path), **options)

    return source_of
