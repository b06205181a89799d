description: MC² on CIFAR-100 without concept replay, with all data at once, and with other encoders; for a GPU
extend: cifar100
only: [mc2, mc2-plus, ncm, ridge]

paper.source: Tables 3 to 6 of the MC² paper, which chose its epochs on test data.

arms:
  # Table 4: compare the probe with that of `mc2`.
  mc2-no-concept-replay:
    <<: &mc2
      method: mc2
      lr: 1e-3
      space:
        lr: {low: 1e-4, high: 2e-3, log: true}
        loss.concepts: {low: 1, high: 20, log: true}
        loss.grounding: {low: 1, high: 20, log: true}
    replay.concepts: false
    paper: {avg_accuracy: 0.6722, probe_accuracy: 0.4511}

  # Table 3: all classes in one experience.
  mc2-full-data:
    <<: *mc2
    setting: joint
    paper: {avg_accuracy: 0.8567}
  cbm-joint-full-data:
    <<: &joint {setting: joint, space: {lr: {low: 1e-4, high: 3e-2, log: true}}}
    method: cbm
    loss.corrected: 0
    paper: {avg_accuracy: 0.7868}
  cbm-sequential-full-data:
    <<: *joint
    method: cbm
    loss.corrected: 0
    training: sequential
    paper: {avg_accuracy: 0.5712}
  label-free-full-data:
    <<: *joint
    method: label-free-cbm
    backbone: &aligned {name: openai/clip-vit-base-patch16, aligned: true, tokens: 0}
    text: openai/clip-vit-base-patch16
    fixed: {epochs: 20, batch_size: 256, least_similarity: 0.25}
    paper: {backbone: null, text: null}
  labo-full-data:
    <<: *joint
    method: labo
    backbone: *aligned
    text: openai/clip-vit-base-patch16
    paper: {backbone: null, text: null}

  # As in Tables 5 and 6, which lack CIFAR-100: image encoder, then text encoder. `mc2` itself is ViT with FLAVA.
  mc2-flava-flava:
    <<: *mc2
    backbone: facebook/flava-full
    text: facebook/flava-full
    paper: {backbone: null, text: null}
  mc2-flava-clip:
    <<: *mc2
    backbone: facebook/flava-full
    text: openai/clip-vit-base-patch16
    paper: {backbone: null, text: null}
  mc2-flava-bert:
    <<: *mc2
    backbone: facebook/flava-full
    text: google-bert/bert-base-uncased
    paper: {backbone: null, text: null}
  mc2-clip-flava:
    <<: *mc2
    backbone: openai/clip-vit-base-patch16
    text: facebook/flava-full
    paper: {backbone: null, text: null}
  mc2-clip-clip:
    <<: *mc2
    backbone: openai/clip-vit-base-patch16
    text: openai/clip-vit-base-patch16
    paper: {backbone: null, text: null}
  mc2-clip-bert:
    <<: *mc2
    backbone: openai/clip-vit-base-patch16
    text: google-bert/bert-base-uncased
    paper: {backbone: null, text: null}
  mc2-vit-clip:
    <<: *mc2
    backbone: google/vit-base-patch16-224-in21k
    text: openai/clip-vit-base-patch16
    paper: {backbone: null, text: null}
  mc2-vit-bert:
    <<: *mc2
    backbone: google/vit-base-patch16-224-in21k
    text: google-bert/bert-base-uncased
    paper: {backbone: null, text: null}

smoke:
  arms.label-free-full-data.skip: true
  arms.labo-full-data.skip: true
