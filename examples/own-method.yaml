description: A method of your own beside a Concept Embedding Model, on a curriculum of your own
extend: kandy2
only: [resnet50-continual-plain]

data: {curriculum: curriculum.yml}
search: {tasks: 2}

arms:
  replay-mlp:
    method: replay_mlp:ReplayMLP # A module beside this file.
    space:
      lr: {low: 1e-4, high: 1e-2, log: true}
      keep: [4, 16]
    search: {sampler: tpe, trials: 8, prune: true}
