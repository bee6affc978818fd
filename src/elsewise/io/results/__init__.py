"""Storing results, and opening them again."""
