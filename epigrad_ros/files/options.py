"""What a user can state about a file. Whatever is left empty is worked out from the file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The fields are the command line's options of the same names."""

    joints: tuple[str, ...] = ()
    orientation: tuple[str, ...] | None = None  # empty: leave the orientation out
    lag: float | None = None  # s
    seed: int = 0
    # Tables
    position: tuple[str, ...] = ()
    time: str | None = None  # empty: leave the time out
    angle_unit: str = ""
    length_unit: str = ""
    euler: str = ""
    quaternion: str = "xyzw"  # the order of the columns in `orientation`
    # Bags
    joint_topics: tuple[str, ...] = ()
    pose_topic: str = ""
    tf: tuple[str, str] | None = None  # the fixed frame and the tool's
