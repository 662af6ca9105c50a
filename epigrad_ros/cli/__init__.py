"""The `epigrad` command."""

from epigrad_ros.cli.main import main

__all__ = ["main"]
