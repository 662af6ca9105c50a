"""`epigrad info`"""

from pathlib import Path

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import say, say_json


@click.command()
@shared.memory
@shared.as_json
def info(memory: Path, as_json: bool) -> None:
    """Describe a memory: its samples, its error and its joints."""
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.cli import report

    arm = ArmMemory.load(memory)
    if as_json:
        say_json(report.facts(arm))
    else:
        say(*report.describe(arm))
