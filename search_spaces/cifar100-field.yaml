description: All of CIFAR-100 as the field runs it (B0 Inc10), beside published figures; for a GPU
extend: cifar100-siglip

data: {train_size: null, val_size: null, test_size: null}
fixed:
  buffer.per_class: 20
  buffer.size: 2000
  elastic_net.iterations: 500
  to_concepts.units: 10000
  to_classes.units: 10000

arms:
  grounded:
    note: CI-CBM reports an incremental accuracy of 0.856 on CIFAR-100, with another backbone and other concepts.
  zero-shot:
    paper: {source: "MTEB's results for this model and prompt.", last_accuracy: 0.7015}
  probe-16-shot:
    skip: false
    paper: {source: "MTEB's results: logistic regression on five draws of 16 images a class.", last_accuracy: 0.7410}

  # RanPAC's own backbone and pixels, without its adapters.
  ncm-in21k:
    method: ncm
    backbone: &in21k
      {name: timm/vit_base_patch16_224.augreg_in21k, aligned: false, processor: false, normalise: false}
    paper:
      source: &ranpac The tables of RanPAC (McDonnell et al. 2023), which also trains on the tenth that we hold out.
      last_accuracy: 0.834
  ridge-in21k:
    method: ridge
    backbone: *in21k
    space: {alpha: [0.1, 1, 10, 100]}
    paper: {source: *ranpac, last_accuracy: 0.870}
  ranpac-in21k:
    method: ranpac
    backbone: *in21k
    paper: {source: *ranpac, last_accuracy: 0.890}

smoke:
  fixed: {to_concepts.units: 500, to_classes.units: 500}
