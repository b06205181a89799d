description: CEMs on ResNet-50 features, and rules on objects, on the 20 tasks of KANDY-1
extend: kandy2

data: {curriculum: kandy1}
search: {tasks: 9}

arms:
  resnet50-continual:
    paper: {avg_accuracy: 0.73, avg_accuracy_std: 0.01, tas_published: 0.76}
  resnet50-joint:
    paper: {avg_accuracy: 0.70, avg_accuracy_std: 0.02, tas_published: 0.68}
  multiscale-continual: {epochs: 20}
