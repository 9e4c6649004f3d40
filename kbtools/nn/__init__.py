"""Devices, batching, pretrained model files, layers and encoders."""
