description: All of the CEM paper's Table 1 on KANDY-1, with the CNN and ViT; for a GPU
extend: kandy2-paper

data: {curriculum: kandy1}
search: {tasks: 9}

arms:
  resnet50-continual:
    paper: {avg_accuracy: 0.73, avg_accuracy_std: 0.01, tas_published: 0.76}
  resnet50-joint:
    paper: {avg_accuracy: 0.70, avg_accuracy_std: 0.02, tas_published: 0.68}
  vit-continual:
    paper: {avg_accuracy: 0.69, avg_accuracy_std: 0.01, tas_published: 0.81}
  vit-joint:
    paper: {avg_accuracy: 0.68, avg_accuracy_std: 0.01, tas_published: 0.60}
  cnn-continual:
    paper: {avg_accuracy: 0.65, avg_accuracy_std: 0.02, tas_published: 0.79}
  cnn-joint:
    paper: {avg_accuracy: 0.62, avg_accuracy_std: 0.06, tas_published: 0.65}
