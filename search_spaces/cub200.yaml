description: MC² and its baselines on CUB-200-2011, with the paper's settings (its Table 2); for a GPU
extend: cifar100

data: {source: cub200}
backbone: {processor: true}  # As in the paper's code.
fixed: {epochs: 25, stop_after: 15, batch_size: 64}

arms:
  mc2:
    fixed: {lr: 3e-4}
    space: &mc2
      lr: {low: 1e-4, high: 2e-3, log: true}
      loss.concepts: {low: 1, high: 20, log: true}
      loss.grounding: {low: 1, high: 20, log: true}
    paper: {avg_accuracy: 0.8137, avg_forgetting: 0.0611, probe_accuracy: 0.7914}
  mc2-linear:
    fixed: {lr: 3e-4}
    space: *mc2
    paper: {avg_accuracy: 0.8188, avg_forgetting: 0.0531}
  # CUB has about 30 training photographs a class, so the paper's 50 exemplars a class keep them all.
  mc2-500:
    method: mc2
    fixed: {lr: 3e-4, buffer.total: 500}
    space: *mc2
  cbm-joint: {paper: {avg_accuracy: 0.5875, avg_forgetting: 0.2029}}
  cbm-sequential: {paper: {avg_accuracy: 0.5329, avg_forgetting: 0.1347}}
  iciap-joint: {paper: {avg_accuracy: 0.5875, avg_forgetting: 0.2029}}
  iciap-sequential: {paper: {avg_accuracy: 0.5329, avg_forgetting: 0.1347}}
  label-free: {paper: {avg_accuracy: 0.1934, avg_forgetting: 0.4408}}
  labo: {paper: {avg_accuracy: 0.3101, avg_forgetting: 0.4741}}

smoke:
  buffer.total: null
