"""The shape of the data: neighbours, the diffusion map, density and generative models."""
