"""The names of what a node has unlearned. Places of the arm and branches of motions share them."""

from epigrad_ros.arm import ArmMemory
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import Knowledge
from epigrad_ros.motion import Demonstration, MotionMemory


def unlearn_branch(known: Knowledge, motion_name: str, example: Demonstration, name: str) -> tuple[str, str]:
    """Unlearn the branch that `example` takes. Returns the motion's name, and the name to `lift` the branch by."""
    motion_name, motion = known.named_motion(motion_name)
    check_unused(known, name)
    return motion_name, motion.unlearn(example, name or _unused_name(known, f"{motion_name} branch"))


def lift(known: Knowledge, name: str) -> None:
    """Allow the place or the branch of this name again."""
    holders = _holders(known)
    if name not in holders:
        raise EpigradError(f"nothing unlearned is called '{name}'; there are: {', '.join(holders) or 'none'}")
    holders[name].lift(name)


def check_unused(known: Knowledge, name: str) -> None:
    """Refuse a name that a place or a branch has, because `lift` takes either."""
    if name in _holders(known):
        raise EpigradError(f"'{name}' is unlearned already; lift it first, or choose another name")


def _unused_name(known: Knowledge, stem: str) -> str:
    holders = _holders(known)
    return next(name for number in range(1, len(holders) + 2) if (name := f"{stem} {number}") not in holders)


def _holders(known: Knowledge) -> dict[str, ArmMemory | MotionMemory]:
    memories: list[ArmMemory | MotionMemory | None] = [known.arm, *known.motions.values()]
    return {entry.name: memory for memory in memories if memory is not None for entry in memory.unlearned}
