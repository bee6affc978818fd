"""Generative models and samplers. The neural networks import torch, so import those modules only when needed."""
