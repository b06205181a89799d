description: Accuracy against the size of the replay buffer, on KANDY-2
extend: kandy2
only: []

arms:
  cem:
    method: cem
    triplet.weight: 0
    vary:
      buffer.size: [0, 50, 200, 800]

smoke:
  vary.buffer.size: [0, 8]
