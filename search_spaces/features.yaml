description: Your own feature vectors (give --data a .npz, .safetensors or .parquet file); no backbone runs

data: {source: folder}
backbone: features
seeds: 3

fixed:
  epochs: 10
  batch_size: 32
  buffer: {per_class: 10, size: 500}

arms:
  ncm:
    method: ncm
    seeds: 1
  ridge:
    method: ridge
    space: {alpha: [0.01, 0.1, 1, 10]}
    seeds: 1
  er:
    method: er
    space: {lr: [1e-3, 3e-3]}
  # These need concepts, in the file or from --concepts, so they run when --arm names them.
  cbm:
    method: cbm
    space: {lr: [1e-3, 3e-3, 1e-2]}
    skip: true
  concil:
    method: concil
    fixed: {to_concepts.units: 1500, to_classes.units: 1500}
    space: {to_concepts.penalty: [0.33, 3, 30]}
    skip: true

smoke:
  data: {classes: 6, train_size: 8, test_size: 2}
  search.trials: 1
  seeds: 1
  fixed: {epochs: 2}
