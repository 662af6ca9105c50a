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
@click.argument("files", nargs=-1, type=shared.PATH)
@shared.output
@click.option("--urdf", type=shared.PATH, help="The arm's nominal URDF, which is then corrected.")
@click.option("--tool", metavar="LINK", help="The link of the URDF that carries the marker.")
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
    urdf: Path | None,
    tool: str | None,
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
    if (urdf is None) != (tool is None) or not (files or urdf) or (urdf and order):
        raise click.UsageError("Give FILES, or --urdf with --tool, or both. A URDF has an --order of its own.")
    check_output(output, [*files, *filter(None, [urdf, options.poses])])
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.cli import inputs, report

    nominal = ArmMemory.from_urdf(urdf, tool) if urdf and tool else None
    recordings = inputs.read_all(files, options, nominal)
    names, samples = (nominal or recordings[0]).joint_names, inputs.joined(recordings) if recordings else None
    frame = next((recording.frame for recording in recordings if recording.frame), "")
    stated = {name: (lower, upper) for name, lower, upper in limits}
    if unknown := [name for name in stated if name not in names]:
        raise EpigradError(f"--limit names no joint '{unknown[0]}'; the joints are: {', '.join(names)}")
    stated_order = None if order is None else [name.strip() for name in order.split(",")]
    say(*[f"Learning from {len(samples):,} samples"] if samples else [], err=True)

    def learned(bounds: list[tuple[float, float]] | None) -> ArmMemory:
        robot = nominal.robot if nominal else None
        arm = ArmMemory(names, bounds, options.seed, order=stated_order, frame=frame, robot=robot)
        return arm.learn(samples.joints, samples.positions, samples.orientations, samples.times) if samples else arm

    arm = learned([stated[name] for name in names] if len(stated) == len(names) else None)
    if arm.ready and 0 < len(stated) < len(names):  # the other joints keep the limits that were found for them
        arm = learned([stated.get(name, tuple(found)) for name, found in zip(names, arm.limits, strict=True)])
    if samples and not arm.report.is_registered:
        raise EpigradError(f"the arm was not learned, and {output} is not written: {arm.report.lacks}")
    arm.save(output, overwrite=overwrite, writer="epigrad learn")
    rejected = arm.as_stored(arm.samples[arm.rejected])
    read = inputs.summaries(files, recordings, inputs.among(samples, rejected)) if samples else []
    if as_json:
        say_json({**report.facts(arm), "files": read, "output": str(output)})
    else:
        say("", *report.describe(arm), "", *inputs.describe_rejected(read), f"Saved {output}")
