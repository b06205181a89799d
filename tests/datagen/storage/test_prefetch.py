import numpy as np

from datagen.features.reader import FeatureReader
from tests.streams import build_stream


def test_prefetching_copies_one_tasks_features_from_object_storage(remote, tmp_path):
    plan = build_stream(remote)
    shards = [shard for (group,) in plan.tasks for shard in group.shards if shard.split == "train"]
    before = set(tmp_path.rglob("*.npy"))
    FeatureReader(plan.features, shards).prefetch(["pooled"], np.array([shards[1].first_id])).join()
    (copy,) = set(tmp_path.rglob("*.npy")) - before
    rows = np.empty((shards[1].rows, *plan.shapes["pooled"][0]), plan.shapes["pooled"][1])
    FeatureReader(plan.features, shards).read("pooled", shards[1].first_id + np.arange(len(rows)), rows)
    assert np.array_equal(np.load(copy)[0], rows)
