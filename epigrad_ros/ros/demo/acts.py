"""The demo's three acts. The node sees topics alone; `world`, a second PyBullet, picks targets and judges answers."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from epigrad_ros.checks import Array
from epigrad_ros.ros import convert
from epigrad_ros.ros.demo import lessons
from epigrad_ros.ros.demo.client import Client
from epigrad_ros.ros.demo.lessons import LEFT, RIGHT
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.assets import scene

TARGETS = 5
TARGET_SPREAD = 0.7  # rad about the home pose: in front of the arm, above the floor

PLACE_SCENE = scene("marked_place")
PLACE = PLACE_SCENE["pillar"]  # x, y, radius, height (m)
TURNED = 0.7  # rad by which the base stands turned towards the place
BEHIND = np.array([-0.45, 0.2, 0.3])  # swinging the arm round to here sweeps it through the place

ROLLOUTS = 100


@dataclass(frozen=True)
class Learning:
    seen: Array  # (N, 3) measured tool positions
    skeletons: Array  # (targets, links, 3), where the arm came to rest
    errors: Array  # m


@dataclass(frozen=True)
class Reach:
    skeletons: Array  # (steps, links, 3) along the move
    error: float  # m
    touches: bool


@dataclass(frozen=True)
class Avoiding:
    before: Reach
    after: Reach


@dataclass(frozen=True)
class Branching:
    before: list[Array]  # the tool's path in each rollout
    after: list[Array]


def progress_bar(description: str, total: int) -> tqdm:
    """A bar on a terminal, which leaves no trace."""
    layout = "  {desc} {bar:30} {percentage:3.0f}%"
    return tqdm(desc=description, total=total, bar_format=layout, leave=False, disable=None)


def say(text: str) -> None:
    print(text, flush=True)


def learn_and_reach(client: Client, world: SimulatedArm, rng: np.random.Generator) -> Learning:
    say("1. Learn. A Panda moves about, and the node watches its joints and its noisy tool pose. It has no URDF.")
    seen: list[tuple[float, float, float]] = []
    client.on_tool_pose = lambda message: seen.append(convert.xyz(message.pose.position))
    with progress_bar("watching", 100) as bar:
        lessons.let_explore(client, lambda share: bar.update(int(100 * share) - bar.n))
    client.on_tool_pose = lambda _: None
    say(f"  Learned from {client.status.samples:,} samples.")

    client.move(world.home)
    reached, errors = [], []
    for number in range(1, TARGETS + 1):
        goal = world.home + rng.uniform(-TARGET_SPREAD, TARGET_SPREAD, len(world.home))
        (position,), (orientation,) = world.poses(goal)
        joints = client.move(client.solve(position, orientation))
        distance, angle = _miss(world, joints, position, orientation)
        say(f"  Target {number}: error {1e3 * distance:.3f} mm and {1e3 * angle:.2f} mrad, as PyBullet measures it.")
        reached.append(joints)
        errors.append(distance)
    return Learning(np.array(seen), world.skeletons(reached), np.array(errors))


def unlearn_a_place(client: Client, world: SimulatedArm, rng: np.random.Generator) -> Avoiding:
    say("2. Unlearn. On the way to a target, the arm sweeps through a place where it should not be.")
    client.set_simulator(**PLACE_SCENE)
    start = world.home + TURNED * np.eye(len(world.home))[0]

    def attempt(when: str) -> Reach:
        client.move(start)
        way = client.go(BEHIND, lessons.DOWNWARDS)
        distance, _ = _miss(world, way[-1], BEHIND, lessons.DOWNWARDS)
        world.add_pillar(PLACE[:2], *PLACE[2:])
        touches = bool(world.collides(way).any())
        world.remove_obstacles()
        say(f"  {when}: error {1e3 * distance:.3f} mm; the arm {'enters' if touches else 'keeps out of'} the place.")
        return Reach(world.skeletons(way), distance, touches)

    before = attempt("Before")
    count = lessons.unlearn_pillar(client, world, PLACE, rng)
    say(f"  Sent {count:,} configurations in or near the place to ~/unlearn, and asked ~/plan again.")
    after = attempt("After")
    client.unlearn(lift=lessons.PILLAR_NAME)
    return Avoiding(before, after)


def take_branches(client: Client, world: SimulatedArm, rng: np.random.Generator) -> Branching:
    shown = lessons.SHOWN
    say(f"3. Branch. The tool is shown past a post, {shown.count(LEFT)} times left and {shown.count(RIGHT)} right.")
    lessons.teach_branches(client, world.home, rng)

    def roll_out(when: str) -> list[Array]:
        """Sample many motions, and make one that takes the commonest way."""
        paths = []
        with progress_bar("sampling", ROLLOUTS) as bar:
            for seed in range(ROLLOUTS):
                paths.append(world.poses(client.sample(seed))[0])
                bar.update()
        sides = [lessons.side_of(path) for path in paths]
        say(f"  {when}: of {ROLLOUTS} new motions, {sides.count(LEFT)} pass left and {sides.count(RIGHT)} right.")
        client.sample(sides.index(max(sides, key=sides.count)), execute=True)
        return paths

    before = roll_out("Before")
    client.unlearn(branch=lessons.demonstration(RIGHT, rng))
    say("  Sent one example of the right branch to ~/unlearn.")
    client.move(world.home)
    return Branching(before, roll_out("After"))


def _miss(world: SimulatedArm, joints: Array, position: Array, orientation: Array) -> tuple[float, float]:
    """The true error (m, rad) of the tool at `joints`."""
    (true_position,), (true_orientation,) = world.poses(joints)
    turn = Rotation.from_quat(true_orientation) * Rotation.from_quat(orientation).inv()
    return float(np.linalg.norm(true_position - position)), float(turn.magnitude())
