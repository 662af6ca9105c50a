"""`epigrad export`"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import check_output, millimetres, say, say_json


@click.command()
@shared.memory
@click.option("-o", "--output", type=shared.PATH, help="The URDF to write.  [default: MEMORY, ending in .urdf]")
@click.option("--base", default="", help="The root link's name.  [default: the samples' frame, or base_link]")
@click.option("--tool", default="", help="The last link's name.  [default: tool]")
@shared.overwrite
@shared.as_json
def export(memory: Path, output: Path | None, base: str, tool: str, overwrite: bool, as_json: bool) -> None:
    """Write the URDF that the memory was made from, corrected, or else the learned chain.

    A URDF cannot hold joint errors, such as sag and gear error, or a readout. The accuracy that this costs is printed.
    """
    from epigrad_ros.arm import JointKind
    from epigrad_ros.cli.inputs import load_ready
    from epigrad_ros.cli.report import corrections_of, describe_corrections

    arm = load_ready(memory)
    output = output or memory.with_suffix(".urdf")
    check_output(output, [memory])
    arm.export_urdf(output, base=base, tool=tool, overwrite=overwrite)
    report = arm.report
    driving = {name for axis in report.axes for name, _ in axis.drive}
    left_out = [joint.name for joint in report.joints if joint.name not in driving]
    if as_json:
        errors: dict[str, Any] = {"error": report.error, "chain_error": report.chain_error}
        errors |= {"corrections": asdict(arm.corrections)} if arm.robot else {}
        say_json({"output": str(output), "joints": report.order, "left_out": left_out, **errors})
        return
    if arm.robot:
        unchanged = ["Nothing was measured, so it is as it was."]
        say(f"Wrote {output}", *unchanged if math.isnan(report.error) else describe_corrections(arm.corrections))
        return
    say(f"Wrote {output}, with the joints {', '.join(report.order)}")
    if corrections := corrections_of(report):
        change = f"from {millimetres(report.error)} to {millimetres(report.chain_error)}"
        say(f"Without the {corrections.replace('a readout', 'readout')}, the held-out error goes {change}.")
    else:
        say(f"The model is a rigid chain, so no accuracy is lost: the held-out error is {millimetres(report.error)}.")
    if any(axis.drive != ((axis.joint, 1.0),) for axis in report.axes):
        say(
            "Geared, coupled and passive axes are joints that mimic these; a reader that ignores <mimic> will be wrong."
        )
    if left_out:
        say(f"Left out, as no separate effect on the tool was seen: {', '.join(left_out)}")
    for joint in report.joints:
        if joint.kind is JointKind.MIMIC and len(joint.leaders) > 1 and joint.name in report.order:
            say(f"A URDF cannot say that {joint.name} follows several joints, so it is free there.")
    if not report.has_orientation:
        say("Only positions were measured, so the orientation of the tool link is arbitrary.")
    if arm.unlearned:
        say("A URDF cannot hold what was unlearned: " + ", ".join(place.name for place in arm.unlearned))
