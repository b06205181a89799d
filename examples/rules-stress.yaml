description: objects-rules on KANDY-2 with wrong labels, few samples, another look, and a backbone's view
extend: kandy2
only: [objects-rules-crops]

seeds: 1
search: {tasks: 2}

arms:
  objects-rules-crops: {skip: false}
  flipped: &rules {method: objects-rules, objects.finder: plain, data.flipped: 0.1}
  few: {<<: *rules, data.flipped: 0, data.train_size: 16}
  other-look: {<<: *rules, data.flipped: 0, data.config: other-look.yml}
