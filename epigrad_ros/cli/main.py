"""The group of commands. A command's module imports the library only when it runs, so that help comes at once."""

import atexit
import gc
import importlib
from typing import Any

import click

from epigrad_ros.errors import EpigradError, FileKeptError

COMMANDS = ("learn", "sockets", "check", "solve", "predict", "tool", "frame", "info", "export", "demo")
COLLECTION_INTERVAL = 200_000  # new objects between two runs of the garbage collector


class _Commands(click.Group):
    """Finds each command in the module of its name, and turns bad input into one line and exit status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"epigrad_ros.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        # Importing numba and SciPy makes many lasting objects, which the collector would walk again and again.
        gc.set_threshold(COLLECTION_INTERVAL)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except EpigradError as error:
            if isinstance(error, FileKeptError):
                error.option = "--overwrite"
            raise click.ClickException(" ".join(str(error).splitlines())) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="epigrad-ros")
def main() -> None:
    """Learn a robot arm from measurements, with or without a URDF, and ask it for inverse kinematics."""
