"""The released version."""

VERSION = "0.2.0"
