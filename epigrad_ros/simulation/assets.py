"""Read the robots and scenes of the project's folder `sim/`."""

from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).parents[1]
SIM = _PACKAGE / "sim" if (_PACKAGE / "sim").is_dir() else _PACKAGE.parent / "sim"  # installed, or in a checkout


def robot_descriptions() -> dict[str, dict[str, Any]]:
    """The content of each file in `sim/robots`, by its name."""
    return {path.stem: _read(path) for path in sorted((SIM / "robots").glob("*.yaml"))}


def scene(name: str) -> dict[str, Any]:
    """The simulator's parameters that set up a scene of `sim/scenes`."""
    return _read(SIM / "scenes" / f"{name}.yaml")["/**/simulator"]["ros__parameters"]


def _read(path: Path) -> Any:
    return yaml.safe_load(path.read_text("utf-8"))
