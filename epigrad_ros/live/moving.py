"""One move to a goal: plan it, send it, and watch the arm arrive."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros import checks
from epigrad_ros.arm import ArmMemory, Plan, Status
from epigrad_ros.arm.moves.timing import timed_legs
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.commander import AT_REST, Command, Commander, way_to
from epigrad_ros.live.state import NodeState

ARRIVED, STOPPED, NOT_FOLLOWING = "arrived", "stopped", "not following"
PERIOD = 0.005  # s between looks at the arm
FEEDBACK_PERIOD = 0.1  # s
PATIENCE = 2.0  # s after the end of a move, within which the arm has to arrive


@dataclass(frozen=True)
class Goal:
    """`joints`, or else a `position`, perhaps an `orientation`, and a `task`. `speed` is a share of the limits."""

    joints: Array | None
    position: Any
    orientation: Any
    task: dict[str, Any]
    speed: float


@dataclass(frozen=True)
class Outcome:
    success: bool
    status: str
    message: str = ""


def move_to(
    state: NodeState,
    commander: Commander,
    goal: Goal,
    cancelled: Callable[[], str],
    report: Callable[[float, float, float], None],
) -> Outcome:
    """Returns when the arm has arrived or is being braked. `cancelled` gives a cause to give up, or nothing, and
    `report` gets the share of the time that has passed, the seconds left, and a joint's longest way to the goal."""
    checked_speed(goal.speed)
    if (arm := state.known.arm) is None or not arm.ready or state.blocked:
        return Outcome(False, Status.NOT_READY.value, state.lacks)
    if state.stopped:
        return Outcome(False, STOPPED, "nothing is commanded until ~/resume is called")
    plan = _plan(arm, commander.halt(arm.joint_names), goal)
    if not plan.success:
        return Outcome(False, plan.status.value, plan.message)
    move = timed_legs(plan.joints, state.move_limits(arm.joint_names).slowed(goal.speed), arm.allows_path)
    if cause := cancelled():
        return Outcome(False, STOPPED, cause)
    outcome = watch_arrival(state, commander, commander.run(move, arm.joint_names), cancelled, report)
    return Outcome(True, plan.status.value, plan.message) if outcome.success and plan.message else outcome


def checked_speed(speed: float) -> float:
    if checks.positive("speed", speed) > 1:
        raise EpigradError(f"speed is {speed}; expected a share of the speed limits, up to 1")
    return speed


def _plan(arm: ArmMemory, start: Array, goal: Goal) -> Plan:
    """A plan takes neither the nearest pose nor backlash, so for those the goal is solved first."""
    if goal.joints is not None:
        return arm.plan(start, goal.joints)
    if not (goal.task.get("nearest") or goal.task.get("backlash")):
        return arm.plan(start, position=goal.position, orientation=goal.orientation, **goal.task)
    answer = arm.solve(goal.position, goal.orientation, start, **goal.task)
    plan = arm.plan(start, answer.joints)
    if not plan.success and answer.success:
        return plan
    if goal.task.get("backlash") and answer.success and len(plan.joints) > 2:  # the last leg sets each joint's side
        last = arm.solve(goal.position, goal.orientation, plan.joints[-2], **goal.task)
        if last.success and arm.allows_path([plan.joints[-2], last.joints]):
            plan.joints[-1] = last.joints
    return Plan(answer.success, answer.status, plan.joints, answer.message)


def watch_arrival(
    state: NodeState,
    commander: Commander,
    command: Command,
    cancelled: Callable[[], str],
    report: Callable[[float, float, float], None],
) -> Outcome:
    """Wait until the joint states show the arm at rest at the end of `command`, or else brake it."""

    def give_up(status: str, cause: str) -> Outcome:
        commander.cancel(command, cause)
        return Outcome(False, status, cause)

    end, reported = command.move.end, -np.inf
    while not command.ended:
        if cause := cancelled():
            return give_up(STOPPED, cause)
        try:
            joints = state.current_joints(command.names)
        except EpigradError as error:
            return give_up(NOT_FOLLOWING, str(error))
        now, gaps = commander.now(), np.abs(way_to(command.move.joints[-1], joints))
        passed, worst = now - command.stamp, command.names[int(gaps.argmax())]
        if not commander.follows(command, now):
            return give_up(
                NOT_FOLLOWING, "the arm does not follow the move; is its controller active, and at full speed?"
            )
        is_still = passed >= end and np.abs(state.known.pairer.velocities(command.names)).max() < AT_REST
        if is_still and gaps.max() <= state.settings.arrival_tolerance:
            return Outcome(True, ARRIVED)
        if not -PATIENCE < passed < end + PATIENCE:
            tolerance = f"arrival_tolerance is {state.settings.arrival_tolerance}"
            return give_up(NOT_FOLLOWING, f"the arm has not arrived: '{worst}' is {gaps.max():.3g} off; {tolerance}")
        if now - reported >= FEEDBACK_PERIOD:
            reported, behind = now, way_to(command.move.at(passed), joints)
            report(
                min(max(passed / end, 0.0), 1.0),
                max(end - passed, 0.0),
                float(np.abs(command.move.joints[-1] - command.move.at(passed) + behind).max()),
            )
        state.sleep(PERIOD)
    return Outcome(False, STOPPED, command.ended)
