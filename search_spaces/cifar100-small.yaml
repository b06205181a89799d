description: A CPU-sized MC² on 50 images of each CIFAR-100 class, beside a CBM, class means and ridge
extend: cifar100
only: [mc2-linear, mc2-plus, mc2-plus-linear, mc2-plus-shuffled, cbm-joint, ncm, ridge]

data: {train_size: 50, val_size: 10, test_size: 20}
backbone: {name: facebook/dinov2-small, size: 112, tokens: 4}
text: google-bert/bert-base-uncased
fixed: {width: 128, heads: 4, buffer.per_class: 10}

arms:
  mc2-linear: &mc2
    method: mc2
    fixed: {attention: linear, epochs: 4, lr: 1e-3, loss: {concepts: 5, grounding: 10}}
    probe.corrected: true
    space: {lr: [1e-3, 3e-3]}
    search: {sampler: grid, trials: 2}
    seeds: 1
  # Table 4: compare the probe with that of `mc2-linear`.
  mc2-no-concept-replay:
    <<: *mc2
    replay.concepts: false
    skip: true

  cbm-joint: {loss.corrected: 1} # The method's default, in place of the paper's form.
  # The fair baseline for `mc2-tuned`: it keeps the same statistics, and draws as many samples from them.
  cbm-drawn:
    method: cbm
    fixed: {replay.drawn: 1024}
    space: {lr: [1e-3, 3e-3]}
    search: {sampler: grid, trials: 2}
    seeds: 1

  # Ours. Its values were chosen on validation data.
  mc2-tuned: &tuned
    method: mc2
    fixed:
      attention: linear
      layers: 1
      epochs: 2
      pass_through: true
      whiten_text: true
      replay.drawn: 1024
    space: {lr: [1e-3, 3e-3]}
    search: {sampler: grid, trials: 2}
    seeds: 1
  # Each of these takes something away from `mc2-tuned`.
  mc2-tuned-raw-text: {<<: *tuned, whiten_text: false, skip: true}
  mc2-tuned-no-drawn: {<<: *tuned, replay.drawn: 0, skip: true}
  mc2-tuned-no-pass-through: {<<: *tuned, replay.drawn: 0, pass_through: false, skip: true}
