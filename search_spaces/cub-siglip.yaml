description: Grounded concepts and the field's baselines on SigLIP, with the first 50 classes of CUB; for a CPU
extend: cifar100-siglip

# A class has the attributes that most of its annotations give it.
data: {source: cub200, classes: 50, train_size: 12, val_size: 3, test_size: 10, attribute_threshold: 50}
prompts: {classes: "a photo of a {name}, a type of bird.", concepts: "a photo of a bird with {name}."}
fixed: {buffer.per_class: 3, buffer.size: 150}

arms:
  grounded: &grounded {k: 10, shrinkage: 80, by_class: 0.4}
  grounded-shuffled: *grounded
  grounded-k: {shrinkage: 80, by_class: 0.4, vary: {k: [1, 2, 3, 5]}}
  labo: &labo {epochs: 100}
  labo-shuffled: *labo
