description: Photographs of SET cards with each one's own concepts, and three unseen pairs of colour and shape; give --data

# A class is a number with a shading, so that colour and shape are free within it.
data:
  source: folder
  columns:
    label: [number, shading]
    concepts: [number, colour, shading, shape]
    group: photo
  held_out:
    - {colour: red, shape: oval}
    - {colour: green, shape: diamond}
    - {colour: purple, shape: squiggle}
  experiences: 3
backbone: {name: facebook/dinov2-small, size: 112, tokens: 4}
text: google-bert/bert-base-uncased
search: {tasks: 2}
seeds: 3
fixed: {epochs: 20, batch_size: 32, buffer.per_class: 10}

arms:
  cbm:
    method: cbm
    space: {lr: [3e-3, 1e-2]}
  # The fair baseline for `mc2-tuned`, which keeps the same statistics.
  cbm-drawn:
    method: cbm
    fixed: {replay.drawn: 256}
    space: {lr: [1e-3, 3e-3]}
  concil:
    method: concil
    fixed: {to_concepts.units: 1500, to_classes.units: 1500}
    space: {to_concepts.penalty: [0.33, 3, 30]}
  mc2-tuned:
    method: mc2
    fixed: {attention: linear, width: 128, heads: 4, layers: 1, pass_through: true, whiten_text: true, replay.drawn: 256}
    space: {lr: [1e-3, 3e-3]}
  ridge:
    method: ridge
    space: {alpha: [0.01, 0.1, 1]}
    seeds: 1

smoke:
  data: {train_size: 12, val_size: 6, test_size: 6}
  backbone: {size: 56, tokens: 2}
  text: sentence-transformers/all-MiniLM-L6-v2
  search.trials: 1
  seeds: 1
  fixed: {epochs: 2}
