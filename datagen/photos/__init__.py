"""Photographs as class-incremental data sets: CIFAR-100, CUB, ImageNet-100 and class folders."""
