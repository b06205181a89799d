description: MC² on CUB without concept replay, with all data at once, and with other encoders; for a GPU
extend: cub200
only: [mc2, mc2-plus, ncm, ridge]

paper.source: Tables 3 to 6 of the MC² paper, which chose its epochs on test data.

arms:
  # Table 4: compare the probe with that of `mc2`.
  mc2-no-concept-replay:
    <<: &mc2
      method: mc2
      lr: 3e-4
      space:
        lr: {low: 1e-4, high: 2e-3, log: true}
        loss.concepts: {low: 1, high: 20, log: true}
        loss.grounding: {low: 1, high: 20, log: true}
    replay.concepts: false
    paper: {avg_accuracy: 0.7844, probe_accuracy: 0.1382}

  # Table 3: all classes in one experience.
  mc2-full-data:
    <<: *mc2
    setting: joint
    paper: {avg_accuracy: 0.8401}
  cbm-joint-full-data:
    <<: &joint {setting: joint, space: {lr: {low: 1e-4, high: 3e-2, log: true}}}
    method: cbm
    loss.corrected: 0
    paper: {avg_accuracy: 0.7231}
  cbm-sequential-full-data:
    <<: *joint
    method: cbm
    loss.corrected: 0
    training: sequential
    paper: {avg_accuracy: 0.6932}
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

  # Tables 5 and 6: image encoder, then text encoder. `mc2` itself is ViT with FLAVA.
  mc2-flava-flava:
    <<: *mc2
    backbone: facebook/flava-full
    text: facebook/flava-full
    paper: {avg_accuracy: 0.7628, backbone: null, text: null}
  mc2-flava-clip:
    <<: *mc2
    backbone: facebook/flava-full
    text: openai/clip-vit-base-patch16
    paper: {avg_accuracy: 0.6501, backbone: null, text: null}
  mc2-flava-bert:
    <<: *mc2
    backbone: facebook/flava-full
    text: google-bert/bert-base-uncased
    paper: {avg_accuracy: 0.7218, backbone: null, text: null}
  mc2-clip-flava:
    <<: *mc2
    backbone: openai/clip-vit-base-patch16
    text: facebook/flava-full
    paper: {avg_accuracy: 0.8047, backbone: null, text: null}
  mc2-clip-clip:
    <<: *mc2
    backbone: openai/clip-vit-base-patch16
    text: openai/clip-vit-base-patch16
    paper: {avg_accuracy: 0.7180, backbone: null, text: null}
  mc2-clip-bert:
    <<: *mc2
    backbone: openai/clip-vit-base-patch16
    text: google-bert/bert-base-uncased
    paper: {avg_accuracy: 0.7970, backbone: null, text: null}
  mc2-vit-clip:
    <<: *mc2
    backbone: google/vit-base-patch16-224-in21k
    text: openai/clip-vit-base-patch16
    paper: {avg_accuracy: 0.7973, backbone: null, text: null}
  mc2-vit-bert:
    <<: *mc2
    backbone: google/vit-base-patch16-224-in21k
    text: google-bert/bert-base-uncased
    paper: {avg_accuracy: 0.8344, backbone: null, text: null}

smoke:
  arms.label-free-full-data.skip: true
  arms.labo-full-data.skip: true
