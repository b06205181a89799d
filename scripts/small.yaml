description: A sweep of smoke size that needs no download, for the scripts that disturb one

data: {source: kandy, curriculum: kandy2, tasks: 8, train_size: 24, val_size: 16, test_size: 16}
backbone: scripts.small_backbone:SmallBackbone
precision: float32
seeds: 2
fixed: {concepts: 8, embedding: 4, epochs: 10, batch_size: 9, buffer: {size: 24, batch: 8}}

arms:
  one-worker:
    method: cem
    search: {tasks: 3, sampler: tpe, trials: 8, wave: 4, prune: true}
    space:
      lr: {low: 1e-3, high: 1e-1, log: true}
  two-workers:
    method: cem
    workers: 2
    search: {tasks: 2}
    seeds: 1
    skip: true
