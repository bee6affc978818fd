"""Searches that follow gradients, among rows or in a network's latent space. They load torch only when they run."""
