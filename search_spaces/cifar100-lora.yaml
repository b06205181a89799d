description: What LoRA on the first experience gains for ridge, on 50 images of each CIFAR-100 class

data: {source: cifar100, experiences: 5, train_size: 50, val_size: 10, test_size: 20}
backbone: {name: facebook/dinov2-small, size: 112}
seeds: 3

arms:
  ridge:
    method: ridge
    space: {alpha: [0.1, 1, 10]}
  ridge-lora:
    from: ridge
    backbone: {tune: 4, adapter: lora, tune_tasks: 1}

smoke:
  data: {classes: 4, train_size: 4, val_size: 2, test_size: 2, experiences: 2}
  seeds: 1
