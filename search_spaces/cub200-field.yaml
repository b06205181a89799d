description: All of CUB-200-2011 as the field runs it (B0 Inc20), beside published figures; for a GPU
extend: cub-siglip

data: {classes: null, train_size: null, val_size: null, test_size: null, step: 20}
fixed:
  buffer.per_class: 10
  buffer.size: 2000
  elastic_net.iterations: 500
  to_concepts.units: 10000
  to_classes.units: 10000

arms:
  grounded:
    note: CI-CBM reports an incremental accuracy of 0.880 on CUB, with another backbone and other concepts.
  grounded-5-joint:
    method: grounded
    setting: joint
    fixed: {k: 5, shrinkage: 80, by_class: 0.4}
    seeds: 1
    paper:
      source: VLG-CBM with five concepts a class, on its own backbone and concepts. Random concepts gave it 0.689.
      last_accuracy: 0.758

smoke:
  fixed: {to_concepts.units: 500, to_classes.units: 500}
