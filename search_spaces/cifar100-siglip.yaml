description: Grounded concepts and the field's baselines on SigLIP, with 20 images of each CIFAR-100 class; for a CPU

data:
  source: cifar100
  train_size: 20
  val_size: 10
  test_size: 20
  step: 10 # B0 Inc10
  order: pycil
  reorder: true
backbone: {name: google/siglip-base-patch16-224, aligned: true, processor: true}
text: google/siglip-base-patch16-224
prompts: {classes: "a photo of a {name}."}
search: {tasks: 3}
seeds: 3

# Every arm that replays keeps five images a class.
fixed: {buffer.per_class: 5, buffer.size: 500}

arms:
  grounded: &grounded
    method: grounded
    fixed: {k: 5, shrinkage: 4}
  grounded-shuffled: {<<: *grounded, concepts.shuffle: 0}

  mc2-plus: &plus
    method: mc2-plus
    space: {shrinkage: [1, 3]}
  label-free: &label-free
    method: label-free-cbm
    fixed: {lr: 1e-2, elastic_net.iterations: 150}
    space: {elastic_net.penalty: [7e-4, 5e-3]}
  labo: &labo
    method: labo
    fixed: {epochs: 10, batch_size: 128}
    space: {lr: [0.01, 0.1]}
  concil: &concil
    method: concil
    fixed: {to_concepts.units: 1500, to_classes.units: 1500}
    space: {to_concepts.penalty: [0.33, 3, 30]}

  # The other concept arms' controls.
  mc2-plus-shuffled: {<<: *plus, concepts.shuffle: 0, seeds: 1}
  label-free-shuffled: {<<: *label-free, concepts.shuffle: 0, seeds: 1}
  labo-shuffled: {<<: *labo, concepts.shuffle: 0, seeds: 1}
  concil-shuffled: {<<: *concil, concepts.shuffle: 0, seeds: 1}

  # Black boxes on the same features.
  zero-shot:
    method: zero-shot
  zero-shot-lists:
    method: zero-shot
    using: concepts
    seeds: 1
  ncm:
    method: ncm
  ridge: &ridge
    method: ridge
    space: {alpha: [0.3, 1, 3, 10]}
  fecam:
    method: fecam
    space: {diagonal: [1, 10, 100]}
  ranpac:
    method: ranpac
  finetune:
    method: finetune
    space: {lr: [3e-4, 3e-3]}
  er:
    method: er
    space: {lr: [1e-3, 3e-3]}
  der++:
    method: der++
    space: {lr: [1e-3, 3e-3]}

  # Studies, which run when --arm names them.
  grounded-k:
    <<: *grounded
    vary: {k: [1, 2, 3, 10]}
    seeds: 1
    skip: true
  label-free-sparse:
    method: label-free-cbm
    fixed: {lr: 1e-2, elastic_net.iterations: 150}
    vary: {elastic_net.penalty: [0.01, 0.02]}
    seeds: 1
    skip: true
  grounded-1-shot: &one
    method: grounded
    data: &one-shot {shots: 1, shots_in: all}
    fixed: {k: null, shrinkage: 100, penalty: 100}
    skip: true
  grounded-1-shot-shuffled: {<<: *one, concepts.shuffle: 0}
  ridge-1-shot: {<<: *ridge, data: *one-shot, skip: true}
  probe-16-shot: &probe
    method: finetune
    setting: joint
    data: {shots: 16, shots_in: all}
    fixed: {epochs: 30, batch_size: 64}
    space: {lr: [3e-4, 1e-3, 3e-3]}
    seeds: 5
    skip: true
  # scikit-learn's default penalty on features of unit length: 768 features over 1,600 images.
  # Small batches keep Adam far from so tight an optimum, so it takes them all at once.
  probe-16-shot-unit: {<<: *probe, fixed: {epochs: 200, batch_size: 1600, weight_decay: 0.48}}

smoke:
  data: {classes: 6, train_size: 4, val_size: 2, test_size: 2, step: 2}
  search.trials: 1
  seeds: 1
  fixed: {epochs: 2}
