"""Questions about many rows at once: the actions that they can share, and the gaps between groups."""
