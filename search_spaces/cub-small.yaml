description: A CPU-sized MC² on the first 50 classes of CUB, beside a CBM, class means and ridge
extend: cifar100-small

data: {source: cub200, classes: 50, train_size: 12, val_size: 3, test_size: 10}
fixed: {epochs: 25, buffer.per_class: 3}

arms:
  mc2-tuned: &tuned {epochs: 8, shrinkage: 3}
  cbm-drawn: {shrinkage: 3}
  mc2-tuned-raw-text: *tuned
  mc2-tuned-no-drawn: *tuned
  mc2-tuned-no-pass-through: *tuned
