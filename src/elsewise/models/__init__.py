"""Adapters from users' models to one numeric interface."""
