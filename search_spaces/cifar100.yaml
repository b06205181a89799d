description: MC² and its baselines on CIFAR-100, with the paper's settings (its Table 2); for a GPU

data: {source: cifar100, experiences: 5}
backbone: {name: google/vit-base-patch16-224-in21k, tokens: all}
text: facebook/flava-full
search: {tasks: 2, sampler: tpe, trials: 8}
seeds: 3

paper:
  source: Table 2 of the MC² paper, which chose its epochs on test data and took its concepts from GPT-3 or CUB.
  backbone: google/vit-base-patch16-224-in21k
  text: facebook/flava-full

# Appendix A1.1. A searched key starts from its value here.
fixed:
  epochs: 10
  batch_size: 48
  lr: 1e-3
  final_lr: 1e-4
  weight_decay: 1e-5
  width: 768
  layers: 2
  heads: 12
  loss: {concepts: 5, grounding: 10}
  buffer: {per_class: 50}

arms:
  mc2:
    method: mc2
    probe.corrected: true
    attention: full
    space: &mc2
      lr: {low: 1e-4, high: 2e-3, log: true}
      loss.concepts: {low: 1, high: 20, log: true}
      loss.grounding: {low: 1, high: 20, log: true}
    paper: {avg_accuracy: 0.7022, avg_forgetting: 0.3003, probe_accuracy: 0.7650}
  mc2-linear:
    method: mc2
    probe.corrected: true
    attention: linear
    space: *mc2
    paper: {avg_accuracy: 0.6920, avg_forgetting: 0.3142}

  # Ours, in closed form, and its two controls.
  mc2-plus: &plus
    method: mc2-plus
    seeds: 1
    search.sampler: grid
    space: {shrinkage: [0.3, 1, 3]}
  mc2-plus-linear: {<<: *plus, concept_map: linear}
  mc2-plus-shuffled: {<<: *plus, concepts.shuffle: 0}

  # The paper's CBMs never train on corrected concepts.
  cbm-joint:
    method: cbm
    loss.corrected: 0
    space: &joint
      lr: {low: 1e-4, high: 3e-2, log: true}
      loss.concepts: {low: 0.5, high: 20, log: true}
    paper: {avg_accuracy: 0.4333, avg_forgetting: 0.5646}
  cbm-sequential:
    method: cbm
    loss.corrected: 0
    training: sequential
    space: &rate
      lr: {low: 1e-4, high: 3e-2, log: true}
    paper: {avg_accuracy: 0.3533, avg_forgetting: 0.6025}
  iciap-joint:
    method: cbm
    loss.corrected: 0
    all_concepts: true
    space: *joint
    paper: {avg_accuracy: 0.4196, avg_forgetting: 0.5719}
  iciap-sequential:
    method: cbm
    loss.corrected: 0
    all_concepts: true
    training: sequential
    space: *rate
    paper: {avg_accuracy: 0.2945, avg_forgetting: 0.5937}

  # These two compare images with texts, so they need encoders that were trained together.
  label-free:
    method: label-free-cbm
    backbone: &clip {name: openai/clip-vit-base-patch16, aligned: true, tokens: 0}
    text: openai/clip-vit-base-patch16
    fixed: {epochs: 20, batch_size: 256, least_similarity: 0.25}
    space: *rate
    paper: {avg_accuracy: 0.3200, avg_forgetting: 0.2338, backbone: null, text: null}
  labo:
    method: labo
    backbone: *clip
    text: openai/clip-vit-base-patch16
    space: {lr: {low: 1e-3, high: 1e-1, log: true}}
    paper: {avg_accuracy: 0.3009, avg_forgetting: 0.6879, backbone: null, text: null}

  # References without concepts or a buffer. Nothing in them is random.
  ncm:
    method: ncm
    seeds: 1
    search.sampler: grid
    space: {normalise: [true, false]}
  ridge:
    method: ridge
    seeds: 1
    search.sampler: grid
    space: {alpha: [0.01, 0.1, 1, 10]}

smoke:
  data: {classes: 10, train_size: 8, val_size: 2, test_size: 2}
  backbone: {name: facebook/dinov2-small, size: 56, tokens: 2, aligned: false}
  text: sentence-transformers/all-MiniLM-L6-v2
  search.trials: 1
  seeds: 1
  fixed: {epochs: 2, batch_size: 16, width: 32, heads: 2, buffer.per_class: 2}
  arms.label-free.skip: true
  arms.labo.skip: true
