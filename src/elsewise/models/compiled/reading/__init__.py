"""Reads fitted models into a `Structure`. Nothing here is trusted until `checking` has compared it with the model."""
