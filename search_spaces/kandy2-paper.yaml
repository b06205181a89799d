description: All of the CEM paper's Table 1 on KANDY-2, with the CNN and ViT; for a GPU
extend: kandy2
only:
  - resnet50-continual
  - resnet50-continual-plain
  - resnet50-joint
  - resnet50-joint-plain
  - resnet50-ridge
  - multiscale-continual

arms:
  vit-continual:
    <<: &vit {method: cem, backbone: google/vit-base-patch16-224}
    space: &continual
      replay.weight: [0, 1, 10]
      triplet.weight: [1, 10]
      triplet.margin: [1, 4]
    paper:
      source: &table1 "Table 1 of the paper, on other data: its authors drew their scenes, and we draw our own."
      avg_accuracy: 0.75
      avg_accuracy_std: 0.02
      tas_published: 0.82
  vit-continual-plain:
    <<: *vit
    triplet.weight: 0
    space: &plain
      replay.weight: [0, 1, 10]
  vit-joint:
    <<: *vit
    setting: joint
    space: &joint
      triplet.weight: [1, 10]
      triplet.margin: [1, 4]
    paper: {source: *table1, avg_accuracy: 0.76, avg_accuracy_std: 0.03, tas_published: 0.63}
  vit-joint-plain:
    <<: *vit
    setting: joint
    triplet.weight: 0

  cnn-continual:
    <<: &cnn {method: cem, backbone: pixels, fixed: {encoder: cnn, augment: true}}
    space: *continual
    paper: {source: *table1, avg_accuracy: 0.69, avg_accuracy_std: 0.03, tas_published: 0.82}
  cnn-continual-plain:
    <<: *cnn
    triplet.weight: 0
    space: *plain
  cnn-joint:
    <<: *cnn
    setting: joint
    space: *joint
    paper: {source: *table1, avg_accuracy: 0.70, avg_accuracy_std: 0.01, tas_published: 0.50}
  cnn-joint-plain:
    <<: *cnn
    setting: joint
    triplet.weight: 0

smoke:
  arms:
    vit-continual: &small-vit {backbone: {name: google/vit-base-patch16-224, size: 64}}
    vit-continual-plain: *small-vit
    vit-joint: *small-vit
    vit-joint-plain: *small-vit
    cnn-continual: &small-cnn {backbone: {name: pixels, size: 80}, search.trials: 1, seeds: 1, epochs: 1}
    cnn-continual-plain: *small-cnn
    cnn-joint: *small-cnn
    cnn-joint-plain: *small-cnn
