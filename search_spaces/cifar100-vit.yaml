description: All of CIFAR-100 on the ViT of CI-CBM and MC², under both papers' protocols; for a patient CPU

# The field's protocol: ten experiences, in three class orders.
data: {source: cifar100, experiences: 10, order: pycil, reorder: true}
backbone: {name: google/vit-base-patch16-224-in21k, processor: true}
teacher: {name: google/siglip-base-patch16-224, images: 100}
text: google-bert/bert-base-uncased
prompts: {classes: "a photo of a {name}.", concepts: ["{name}", "a photo of {name}."]}
search: {tasks: 3, trials: 3} # The same budget for every arm that has something to choose.
seeds: 3

arms:
  # Concept models that store no image.
  grounded: &grounded
    method: grounded
    backbone: &patches {taps: [10, 11]} # The means of these blocks' patch tokens tell more than the class token does.
    fixed: {k: 5, by_phrase: 0.35, units: 1000, pairs: 20}
    space: {shrinkage: [0.03, 0.1, 0.3]}
    note: The lists of `grounded`, `cbm`, `cem` and `concil` label their classes' images. Those of CI-CBM do not.
  grounded-shuffled: {<<: *grounded, concepts.shuffle: 0, note: ""}
  grounded-token: {<<: *grounded, backbone: {taps: []}, note: "It reads the class token, as its rivals do."}
  ci-cbm: &ci-cbm
    method: ci-cbm
    space: {lr: [1e-3, 3e-3, 1e-2]}
    paper:
      source: CI-CBM (Javadi et al. 2026), whose teacher sees every training image, and whose concepts are its own.
      avg_incremental_accuracy: 0.856
  concil:
    method: concil
    space: {to_concepts.penalty: [0.03, 0.3, 3]}

  # Concept models, and a black box, that replay 20 images a class.
  cbm:
    method: cbm
    fixed: {epochs: 4, batch_size: 128, buffer.per_class: 20}
    space: {lr: [3e-4, 1e-3, 3e-3]}
  cem:
    method: cem-supervised
    fixed: {epochs: 2, batch_size: 256, embedding: 8, buffer.per_class: 20}
    space: {lr: [3e-4, 1e-3, 3e-3]}
  er:
    method: er
    fixed: {epochs: 4, buffer.size: 2000}
    space: {lr: [3e-4, 1e-3, 3e-3]}

  # Black boxes that store no image. RanPAC chooses its own penalty, on training data.
  ncm:
    method: ncm
    space: {normalise: [true, false]}
  ridge: &ridge
    method: ridge
    space: {alpha: [0.1, 1, 10]}
  ridge-patches: {<<: *ridge, backbone: *patches}
  fecam:
    method: fecam
    space: {diagonal: [1, 3, 10]}
  ranpac:
    method: ranpac
    search: {tasks: 1} # It has nothing to choose.

  # The protocol of the MC² paper: five experiences in the order of the labels, and 50 exemplars a class.
  mc2-5:
    <<: &five {data: {experiences: 5, order: given, reorder: false}, search: {tasks: 2, trials: 2}, seeds: 1}
    method: mc2
    backbone: {tokens: 4}
    prompts: {classes: "{name}", concepts: "{name}"}
    fixed: {attention: linear, width: 128, heads: 4, epochs: 3, buffer.per_class: 50}
    space: {lr: [1e-3, 3e-3]}
    paper:
      source: &mc2 Table 2 of the MC² paper, whose model is 768 wide, reads all 197 tokens, and chose its epochs on test data.
      avg_accuracy: 0.6920
      text: facebook/flava-full
  cbm-5: &cbm-5
    <<: *five
    method: cbm
    fixed: {loss.corrected: 0, epochs: 3, batch_size: 48, buffer.per_class: 50}
    space: {lr: [1e-3, 3e-3]}
    paper: {source: *mc2, avg_accuracy: 0.4333}
  ridge-5: {<<: [*five, *ridge], space: {alpha: [1, 10]}}

  # Studies, which run when --arm names them.
  ci-cbm-shuffled: {<<: *ci-cbm, concepts.shuffle: 0, paper: {source: Our own control.}, seeds: 1, skip: true}
  label-free:
    method: label-free-cbm
    fixed: {buffer.per_class: 20, elastic_net.iterations: 150}
    space: {lr: [1e-3, 3e-3, 1e-2]}
    skip: true
  labo:
    method: labo
    fixed: {batch_size: 128, buffer.per_class: 20}
    space: {lr: [0.01, 0.03, 0.1]}
    skip: true

smoke:
  data: {classes: 10, train_size: 4, val_size: 2, test_size: 2, experiences: 2}
  teacher.images: 2
  search.trials: 1
  seeds: 1
  fixed: {epochs: 2, units: 500, to_concepts.units: 500, to_classes.units: 500}
