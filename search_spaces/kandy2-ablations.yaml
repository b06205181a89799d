description: What each triplet term and each change of multiscale-continual adds, between a floor and two ceilings
extend: kandy2
only: []

# Every CEM has one config, so there is nothing to search.
search: {tasks: 1}
seeds: 3
fixed: {triplet.weight: 0}

arms:
  floor-no-replay: {method: cem, buffer.size: 0}
  replay: {method: cem}

  # Each of these adds to `replay`.
  batch-triplets: {method: cem, triplet: {weight: 1, buffer: false}}
  buffer-triplets: {method: cem, triplet: {weight: 1, batch: false}}
  both-triplets: {method: cem, triplet.weight: 1}

  # Each of these adds to the one before, from `replay` on. The last is `multiscale-continual`.
  multiscale-features: &features
    method: cem
    backbone: &taps {taps: [1, 2, 3], pool: [max]}
    standardise: true
  and-schedule: &schedule {<<: *features, batch_size: 16, lr: 6e-4, final_lr: 3e-5}
  and-logit-replay: &logits {<<: *schedule, replay.logits: 1}
  and-tied-concepts: &tied {<<: *logits, shaping.tied: 1}
  and-steady-concepts: &whole {<<: *tied, shaping.steady: 0.1}

  # Each of these adds to `and-steady-concepts`.
  with-binary: {<<: *whole, shaping.binary: 0.3}
  with-sparse: {<<: *whole, shaping.sparse: 0.3}
  with-decorrelated: {<<: *whole, shaping.decorrelated: 1}

  ceiling-true-concepts: {<<: *logits, shaping.supervised: 5}
  ceiling-ridge:
    method: ridge
    backbone: *taps
    fixed: {standardise: true, damping: 1}
    space: {alpha: [0.01, 0.1, 1]}
    search: {tasks: 18}
    seeds: 1
