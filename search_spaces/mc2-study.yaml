description: One change at a time between our small MC² and the paper's, on 20 classes of CIFAR-100; for a CPU
extend: cifar100-small
only: []

data: {classes: 20, train_size: 30, val_size: 10, test_size: 20}
search: {sampler: grid, trials: 2}
seeds: 1
fixed: {buffer.per_class: 6}

# Each method has two trials. `vary` repeats an arm, and the report plots accuracy against the key.
arms:
  # Tables 2, 3 and 4 of the paper, with three seeds.
  mc2:
    <<: &mc2
      method: mc2
      fixed: {attention: linear, epochs: 10}
      space: {lr: [1e-3, 3e-3]}
    seeds: 3
  cbm:
    <<: &cbm
      method: cbm
      fixed: {loss.corrected: 0} # The paper's form.
      space: {lr: [3e-3, 1e-2]}
    seeds: 3
  ridge: &ridge
    method: ridge
    space: {alpha: [0.1, 1]}
  mc2-joint: {<<: *mc2, setting: joint, seeds: 3}
  cbm-joint: {<<: *cbm, setting: joint, seeds: 3}
  mc2-full-attention: {<<: *mc2, attention: full, seeds: 3}
  mc2-no-concept-replay: {<<: *mc2, replay.concepts: false, seeds: 3}

  mc2-images: {<<: *mc2, vary: &images {data.train_size: [10, 30, 90]}}
  cbm-images: {<<: *cbm, vary: *images}
  ridge-images: {<<: *ridge, vary: *images}

  # Ridge keeps no images, so its line is level.
  mc2-buffer: {<<: *mc2, vary: &buffer {buffer.per_class: [2, 6, 30]}}
  cbm-buffer: {<<: *cbm, vary: *buffer}

  # Only MC² has these keys. The other two read the pooled feature.
  mc2-width: {<<: *mc2, vary: {width: [32, 128, 384]}}
  mc2-tokens: {<<: *mc2, vary: {backbone.tokens: [1, 4, 8]}}
  mc2-norm: {<<: *mc2, vary: {pre_norm: [false, true]}}

  # SigLIP's images, with a text encoder that was trained apart from them, and with their own.
  mc2-siglip:
    <<: *mc2
    backbone: &siglip {name: google/siglip-base-patch16-224, size: 224, processor: true, tokens: 4}
    vary: {text: [google-bert/bert-base-uncased, google/siglip-base-patch16-224]}
  cbm-siglip: {<<: *cbm, backbone: *siglip}
  ridge-siglip: {<<: *ridge, backbone: *siglip}

  mc2-tuned:
    <<: *mc2
    fixed: {attention: linear, layers: 1, epochs: 10, pass_through: true, whiten_text: true, replay.drawn: 1024}
    seeds: 3
  # Its fair baseline, which keeps the same statistics.
  cbm-drawn:
    method: cbm
    fixed: {replay.drawn: 1024}
    space: {lr: [1e-3, 3e-3]}
    seeds: 3

smoke:
  arms:
    mc2-images.skip: true
    cbm-images.skip: true
    ridge-images.skip: true
    mc2-siglip.skip: true
    cbm-siglip.skip: true
    ridge-siglip.skip: true
