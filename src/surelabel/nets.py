"""The paper's networks and augmentation, for ``train``."""

from surelabel.training.networks import cifar_resnet, crop_and_flip, resnet

__all__ = ["cifar_resnet", "crop_and_flip", "resnet"]
