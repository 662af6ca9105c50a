"""What a user can state about a file. Whatever is left empty is worked out from the file."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """The fields are the command line's options of the same names."""

    joints: tuple[str, ...] = ()
    orientation: tuple[str, ...] | None = None  # empty: leave the orientation out
    lag: float | None = None  # s
    seed: int = 0
    invert: bool = False
    # Tables
    position: tuple[str, ...] = ()
    time: str | None = None  # empty: leave the time out
    angle_unit: str = ""
    length_unit: str = ""
    euler: str = ""
    quaternion: str = ""  # the order of four columns whose names do not tell it
    poses: Path | None = None  # the table of the poses, if they are not beside the joints
    # Bags
    joint_topics: tuple[str, ...] = ()
    pose_topic: str = ""
    tf: tuple[str, str] | None = None  # the fixed frame and the tool's
