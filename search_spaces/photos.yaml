description: Your own photographs (give --data a folder of class folders), with CPU-sized models

data: {source: folder}
backbone: {name: facebook/dinov2-small, size: 224, tokens: 4}
text: google-bert/bert-base-uncased
search: {tasks: 2}
seeds: 3

fixed:
  epochs: 10
  batch_size: 32
  buffer: {per_class: 10}

arms:
  mc2-linear:
    method: mc2
    fixed: {attention: linear, width: 128, heads: 4, lr: 1e-3}
    space: {lr: [1e-3, 3e-3]}
    seeds: 1
  mc2-plus:
    method: mc2-plus
    space: {shrinkage: [0.3, 1, 3]}
    seeds: 1
  cbm-joint:
    method: cbm
    space: {lr: [1e-3, 3e-3, 1e-2]}
  ncm:
    method: ncm
    seeds: 1
  ridge:
    method: ridge
    space: {alpha: [0.01, 0.1, 1, 10]}
    seeds: 1
  # It needs a larger backbone, so it runs when --arm names it.
  grounded:
    method: grounded
    backbone: {name: google/siglip-base-patch16-224, aligned: true, processor: true, tokens: 0}
    text: google/siglip-base-patch16-224
    prompts: {classes: "a photo of a {name}."}
    space: {shrinkage: [4, 20, 80]}
    seeds: 1
    skip: true

smoke:
  data: {classes: 6, train_size: 8, test_size: 2}
  backbone: {size: 56, tokens: 2}
  text: sentence-transformers/all-MiniLM-L6-v2
  search.trials: 1
  seeds: 1
  fixed: {epochs: 2, width: 32, heads: 2}
