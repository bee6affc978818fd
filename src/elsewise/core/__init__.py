"""Columns, encoding, targets and errors: what every other layer builds on."""
