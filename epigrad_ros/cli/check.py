"""`epigrad check`"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import columns, degrees, millimetres, picture_output, progress, say, say_json
from epigrad_ros.files.options import Options


@click.command()
@shared.memory
@click.argument("files", nargs=-1, required=True, type=shared.PATH)
@click.option("-o", "--output", type=shared.PATH, help="PNG, SVG or PDF.  [default: check.png]")
@click.option("--no-picture", is_flag=True, help="Print the figures only, which spares the learning curve's fits.")
@shared.overwrite
@shared.as_json
@shared.sample_options
def check(
    memory: Path,
    files: Sequence[Path],
    output: Path | None,
    no_picture: bool,
    overwrite: bool,
    as_json: bool,
    options: Options,
) -> None:
    """Compare a memory with measurements, and draw the result.

    FILES are read as by `epigrad learn`. Use measurements that the memory has not learned.
    """
    picture = None if no_picture else picture_output(output, "check.png", overwrite, [memory, *files])
    import numpy as np

    from epigrad_ros.cli import inputs, scoring

    arm = inputs.load_ready(memory)
    recordings = inputs.read_all(files, options, arm)
    samples = inputs.joined(recordings)
    scores = scoring.score(arm, samples)
    kept = ~scores.rejected
    result: dict[str, Any] = {
        "samples": len(samples),
        "learned": int(inputs.among(samples, arm.as_stored(arm.samples)).sum()),
        "rejected": int(scores.rejected.sum()),
        "mean_error": scores.errors.mean(),
        "median_error": np.median(scores.errors),
        "p95_error": np.quantile(scores.errors, 0.95),
        "max_error": scores.errors.max(),
        "mean_error_kept": scores.errors[kept].mean() if kept.any() else None,
        "orientation_error": None if scores.turns is None else scores.turns.mean(),
        "coverage": scores.covered.mean(),
        "coverage_kept": scores.covered[kept].mean() if kept.any() else None,
        "files": inputs.summaries(files, recordings, scores.rejected),
    }
    if picture:
        from epigrad_ros.cli.picture import draw
        from epigrad_ros.files.outputs import write_picture

        with progress("Fitting the learning curve") as advance:
            curve = scoring.learning_curve(arm, samples, options.seed, advance)
        rows = recordings[0].rows if len(files) == 1 else np.arange(len(samples))
        title = f"{memory.name} on {', '.join(file.name for file in files)[:60]}: "
        title += f"mean error {millimetres(result['mean_error'])}, {result['coverage']:.1%} inside the 95% region"
        write_picture(picture, draw(title, samples.positions, rows, scores, curve), overwrite)
        result |= {"learning_curve": [{"samples": n, "median_error": e} for n, e in curve], "picture": str(picture)}
    if as_json:
        say_json(result)
    else:
        say("", *_describe(result), *inputs.describe_rejected(result["files"]))
        say(*[] if no_picture else [f"Drew {picture}"])


def _describe(result: dict[str, Any]) -> list[str]:
    count, rejected = result["samples"], result["rejected"]
    words = {"mean_error": "mean", "median_error": "median", "p95_error": "at 95%", "max_error": "at most"}
    rows = [("Samples", f"{count:,}"), ("Error", ", ".join(f"{millimetres(result[k])} {w}" for k, w in words.items()))]
    if result["orientation_error"] is not None:
        rows.append(("Orientation", f"{degrees(result['orientation_error'])} mean"))
    chance = 2 * math.sqrt(0.95 * 0.05 / count)
    expected = f"{0.95 - chance:.0%} to {min(0.95 + chance, 1):.0%}" if chance > 0.01 else "95%"
    rows.append(("Coverage", f"{result['coverage']:.1%} inside the 95% region (expected: {expected})"))
    rows.append(("Rejected", f"{rejected:,}"))
    if 0 < rejected < count:
        without = f"{millimetres(result['mean_error_kept'])} mean, {result['coverage_kept']:.1%} inside"
        rows.append(("Without those", without))
    lines = columns(rows)
    if result["learned"]:
        lines.append(f"The memory has learned {result['learned']:,} of these samples, so the figures flatter it.")
    if 2 * rejected > count:
        lines.append("Most samples are rejected: the tool, the frame or the units are not those that were learned.")
    return lines
