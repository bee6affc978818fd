"""The `elsewise` command."""

from elsewise.cli.app import main

__all__ = ["main"]
