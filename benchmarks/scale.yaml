description: KANDY-2 with a tiny backbone, so that everything but the backbone is what grows

data: {source: kandy, curriculum: kandy2}
backbone: scripts.small_backbone:SmallBackbone
precision: float32
seeds: 1

arms:
  cem:
    method: cem
    epochs: 2
    search: {tasks: 9, sampler: tpe, trials: 4}
    space:
      lr: {low: 1e-4, high: 1e-2, log: true}
