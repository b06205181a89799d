description: MC² and its baselines on ImageNet-100 (give --data), with the paper's settings; for a GPU
extend: cifar100

data: {source: imagenet100}
backbone: {processor: true}  # As in the paper's code.
fixed: {epochs: 5}

arms:
  mc2: {paper: {avg_accuracy: 0.7970, avg_forgetting: 0.0877, probe_accuracy: 0.7722}}
  mc2-linear: {paper: {avg_accuracy: 0.7985, avg_forgetting: 0.0776}}
  cbm-joint: {paper: {avg_accuracy: 0.4523, avg_forgetting: 0.5553}}
  cbm-sequential: {paper: {avg_accuracy: 0.4523, avg_forgetting: 0.5553}}
  iciap-joint: {paper: {avg_accuracy: 0.4689, avg_forgetting: 0.5253}}
  iciap-sequential: {paper: {avg_accuracy: 0.4689, avg_forgetting: 0.5253}}
  label-free: {paper: {avg_accuracy: 0.1493, avg_forgetting: 0.2760}}
  labo: {paper: {avg_accuracy: 0.3384, avg_forgetting: 0.4560}}
