"""`trials.parquet`: a row for each trial of each arm, with a `config.` column for each key."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.run_folder.results_json import Results


def trials_table(results: Results) -> bytes:
    rows = [
        {
            "arm": name,
            "search": search.runs[0],
            "trial": trial.number,
            **trial.model_dump(include={"status", "val_accuracy", "score", "seconds", "cause"}),
            "best": trial.config == search.best_config,
            **{f"config.{key}": value for key, value in trial.config.items()},
        }
        for name, arm in results.arms.items()
        for search in arm.searches
        for trial in search.trials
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
