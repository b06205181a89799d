description: Rules from renders on CLEVR-Hans3 or 7 (give --data its folder), whose validation data is confounded

data: {source: clevr-hans, first: 2, step: 1}
backbone: facebook/dinov2-small
search: {tasks: 2}
seeds: 3
show_validation: true
note: >-
  Validation data shares the confounders of the training data, and test data does not. The published figures are for
  3,000 training images a class, and a subset is too small to set against them.

arms:
  words:
    method: objects-rules
    objects: &named
      finder: detector
      words: {shape: [cube, sphere, cylinder], material: [metallic, matte]}

  words-forbidden:
    method: objects-rules
    objects: *named
    fixed:
      rules.forbid:
        - {view: colour, of: [cube], when: [class0]}
        - {view: material, of: [sphere], when: [class1]}

  clusters:
    method: objects-rules
    objects: {finder: detector}

  ridge:
    method: ridge
    space: {alpha: [0.01, 0.1, 1, 10]}
    seeds: 1

  cem:
    method: cem
    fixed: {standardise: true, epochs: 30, batch_size: 16, final_lr: 3e-5}
    space: {lr: [1e-3, 3e-3], triplet.weight: [0, 1]}

smoke:
  data: {train_size: 4, val_size: 2, test_size: 2}
  search.trials: 1
  seeds: 1
  arms.words.objects.words_sample: 12
  arms.words-forbidden.objects.words_sample: 12
