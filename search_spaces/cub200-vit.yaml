description: All of CUB-200-2011 on the ViT of CI-CBM and MC², under both papers' protocols; for a patient CPU
extend: cifar100-vit

# A class has the attributes that most of its annotations give it.
data: {source: cub200, attribute_threshold: 50}
teacher: {images: 10}
prompts: {concepts: "a photo of a bird with {name}."}

arms:
  grounded: &grounded
    backbone: {taps: []} # Every arm reads the class token here.
    fixed: {k: 10, by_class: 0.4, class_shrinkage: 0.1, by_phrase: 0, units: 0, pairs: 5}
  grounded-shuffled: *grounded
  grounded-token: {<<: *grounded, skip: true}
  ridge-patches: {skip: true}
  ci-cbm:
    fixed: {epochs: 100, elastic_net.penalty: 2e-4} # Its authors' penalty for CUB.
    paper:
      source: CI-CBM (Javadi et al. 2026), on whole photographs, with a teacher that sees every image and its own concepts.
      avg_incremental_accuracy: 0.880
  ci-cbm-shuffled: {epochs: 100, elastic_net.penalty: 2e-4}
  cbm: {epochs: 25, buffer.per_class: 10}
  cem: {epochs: 10, batch_size: 128, embedding: 16, buffer.per_class: 10}
  er: {epochs: 25}

  # CUB has about 30 training photographs a class, so 50 exemplars a class keep them all.
  mc2-5:
    backbone: {tokens: 7}
    prompts: {concepts: "{name}"} # As in the paper, where the other arms have a sentence.
    fixed: {attention: full, width: 160, heads: 5, epochs: 14, batch_size: 32}
    space: {lr: [5e-4, 1.5e-3]}
    paper:
      source: &mc2 The MC² paper, on whole photographs. Its model is 768 wide, reads all 197 tokens, and chose its epochs on test data.
      avg_accuracy: 0.834
      text: google-bert/bert-base-uncased
  cbm-5:
    fixed: {epochs: 14, batch_size: 32}
    space: {lr: [5e-4, 1.5e-3]}
    paper: {source: *mc2, avg_accuracy: 0.5875}
