description: What LoRA on the first experience gains for ridge, on the first 50 classes of CUB
extend: cifar100-lora

data: {source: cub200, classes: 50, train_size: 12, val_size: 3, test_size: 10}
