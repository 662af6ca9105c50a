"""`epigrad learn`"""

from collections.abc import Sequence
from pathlib import Path

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import check_output, say, say_json
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.options import Options

Limit = tuple[str, float, float]


@click.command()
@click.argument("files", nargs=-1, required=True, type=shared.PATH)
@click.option("-o", "--output", required=True, type=shared.PATH, help="The memory to write, such as arm.npz.")
@click.option(
    "--limit",
    "limits",
    type=(str, float, float),
    multiple=True,
    metavar="JOINT LOW HIGH",
    help="A joint's limits in rad or m; may be repeated, and may be -inf inf.  [default: the range seen]",
)
@click.option("--order", metavar="A,B,...", help="The joints from base to tool, if they were only moved one at a time.")
@shared.overwrite
@shared.as_json
@shared.sample_options
def learn(
    files: Sequence[Path],
    output: Path,
    limits: Sequence[Limit],
    order: str | None,
    overwrite: bool,
    as_json: bool,
    options: Options,
) -> None:
    """Learn an arm from tables or ROS 2 bags.

    A table has a row for each measurement, with columns such as j1, j2, ..., x, y, z and perhaps qx, qy, qz, qw. A bag
    has joint states, and the tool's pose on a topic or in /tf. What was read, and in which units, is printed.
    """
    check_output(output, files)
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.cli import inputs, report

    recordings = inputs.read_all(files, options)
    names, samples = recordings[0].joint_names, inputs.joined(recordings)
    frame = next((recording.frame for recording in recordings if recording.frame), "")
    stated = {name: (lower, upper) for name, lower, upper in limits}
    if unknown := [name for name in stated if name not in names]:
        raise EpigradError(f"--limit names no joint '{unknown[0]}'; the joints are: {', '.join(names)}")
    stated_order = None if order is None else [name.strip() for name in order.split(",")]
    say(f"Learning from {len(samples):,} samples", err=True)

    def learned(bounds: list[tuple[float, float]] | None) -> ArmMemory:
        arm = ArmMemory(names, bounds, options.seed, order=stated_order, frame=frame)
        return arm.learn(samples.joints, samples.positions, samples.orientations, samples.times)

    arm = learned([stated[name] for name in names] if len(stated) == len(names) else None)
    if arm.ready and 0 < len(stated) < len(names):  # the other joints keep the limits that were found for them
        arm = learned([stated.get(name, tuple(found)) for name, found in zip(names, arm.limits, strict=True)])
    if not arm.ready:
        raise EpigradError(f"the arm was not learned, and {output} is not written: {arm.report.lacks}")
    arm.save(output, overwrite=overwrite, writer="epigrad learn")
    read = inputs.summaries(files, recordings, inputs.among(samples, arm.samples[arm.rejected]))
    if as_json:
        say_json({**report.facts(arm), "files": read, "output": str(output)})
    else:
        say("", *report.describe(arm), "", *inputs.describe_rejected(read), f"Saved {output}")
