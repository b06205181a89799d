description: CEMs on ResNet-50 features, and rules on objects, on the 26 tasks of KANDY-2

data: {source: kandy, curriculum: kandy2}
backbone: timm/resnet50.a1_in1k
search: {tasks: 18, sampler: grid}
seeds: 5

# Section 4.2 of the paper. A searched key starts from its value here.
fixed:
  concepts: 30
  embedding: 12
  epochs: 10
  batch_size: 32
  lr: 1e-3
  buffer: {size: 200, batch: 32}
  replay: {weight: 1}
  triplet: {weight: 1, margin: 1}

arms:
  resnet50-continual:
    method: cem
    space:
      replay.weight: [0, 1, 10]
      triplet.weight: [1, 10]
      triplet.margin: [1, 4]
    paper:
      source: &table1 "Table 1 of the paper, on other data: its authors drew their scenes, and we draw our own."
      avg_accuracy: 0.74
      avg_accuracy_std: 0.02
      tas_published: 0.78

  resnet50-continual-plain:
    method: cem
    fixed: {triplet.weight: 0}
    space:
      replay.weight: [0, 1, 10]

  resnet50-joint:
    method: cem
    setting: joint
    space:
      triplet.weight: [1, 10]
      triplet.margin: [1, 4]
    paper: {source: *table1, avg_accuracy: 0.79, avg_accuracy_std: 0.02, tas_published: 0.57}

  resnet50-joint-plain:
    method: cem
    setting: joint
    fixed: {triplet.weight: 0}

  resnet50-ridge:
    method: ridge
    space:
      alpha: [0.01, 0.1, 1, 10]

  # Ours. Its values were chosen on the validation data of `data.seed: 1`.
  multiscale-continual:
    method: cem
    backbone: {taps: [1, 2, 3], pool: [max]}
    fixed:
      standardise: true
      batch_size: 16
      lr: 6e-4
      final_lr: 3e-5
      replay.logits: 1
      triplet.weight: 0
      shaping: {tied: 1, steady: 0.1}
    space:
      shaping.decorrelated: [0, 1]
    note: multiscale-continual trains its concept t on the label of task t, which is close to supervising it.

  # Ours. Its values were chosen on the validation data of `data.seed: 1`.
  objects-rules:
    method: objects-rules
    objects: {finder: plain}

  # The control: a CEM that is given the same objects.
  objects-cem:
    method: cem
    objects: {finder: plain}
    fixed: {standardise: true, batch_size: 16, final_lr: 3e-5, replay.logits: 1, triplet.weight: 0}
    space: {lr: [1e-3, 3e-3]}

  # The other kind of view: a frozen backbone's features of each object alone.
  objects-rules-crops:
    method: objects-rules
    objects: {finder: plain, crops: true, most: 8}
    backbone: {name: timm/resnet18.a1_in1k, size: 32, taps: [1, 2]}
    fixed: {views: crop}
    seeds: 1
    skip: true

smoke:
  data: {tasks: 3, train_size: 16, val_size: 4, test_size: 4}
  backbone: timm/resnet18.a1_in1k
  search: {tasks: 2, trials: 2}
  seeds: 2
  buffer.size: 16
