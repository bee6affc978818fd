"""The geometry of the data: nearest neighbours, the diffusion map and one-hot coordinates."""
