"""Branching motion beside `gmr` and a ProMP: shares, spread, smoothness, and predicting real demonstrations."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from support import motion_tasks as tasks
from support.goal_tasks import scribble, unsteady
from support.motion_tasks import Task
from support.real_data import DATA

from benchmarks import motion_peers as peers
from benchmarks.harness import Row
from epigrad_ros import MotionMemory

ROLLOUTS = 2000
STEPWISE_ROLLOUTS = 100  # gmr takes a tenth of a second for each
MEASURES = (
    ("share_error", "worst error of a share", "", "at most 0.03"),
    ("on_path", "rollouts on one path", "of all", "at least 0.99"),
    ("variation", "variation", "x shown", "about 1"),
    ("speed", "peak speed", "x shown", "at most 1.5"),
    ("acceleration", "peak acceleration", "x shown", "at most 1.5"),
)
FORKS = {f"two branches at {n / 100}": Task(tasks.fork, (n, 100 - n)) for n in (10, 25, 50, 75)}
SEVEN = Task(tasks.seven_joints, (50, 32, 18))
FAMILY = (
    (tasks.fork, (3, 9)),
    (tasks.seven_joints, (10, 6, 4)),
    (tasks.crossing, (12, 8)),
    (tasks.slalom, (12, 8, 6, 4)),
    (tasks.tree, (9, 3, 5, 7, 4, 8, 4, 6)),
    (tasks.one_of_twelve, (20, 10)),
    (tasks.single, (15,)),
)
SEEN, EVERY = 334, 9  # of a Panda demonstration's 1,000 rows; errors are taken, and the peers work, on every ninth


def rows() -> Iterator[Row]:
    for case, task in {**FORKS, "seven joints, three branches": SEVEN}.items():
        yield from _rollouts(case, task)
        yield from _decisions(case, task)
    yield from _family()
    yield from _unsteady()
    for path in sorted((DATA / "panda_demonstrations").glob("*.npy")):
        runs = np.load(path)[..., [0, 1, 2, 4, 5, 6, 3]] * [0.01, 0.01, 0.01, 1, 1, 1, 1]
        yield from _predictions(path.stem, runs)


def _rollouts(case: str, task: Task) -> Iterator[Row]:
    shown = task.demonstrations()
    runs, ours = np.array(shown), task.score(shown, MotionMemory().learn(shown).sample(ROLLOUTS))
    theirs = {"ProMP": peers.promp_rollouts(runs, ROLLOUTS)}
    theirs["gmr on whole runs, told the count"] = peers.gmr_whole(runs, len(task.counts), ROLLOUTS)
    if task in (SEVEN, FORKS["two branches at 0.25"]):
        theirs["gmr step by step"] = peers.gmr_stepwise(runs, 6 * len(task.counts), STEPWISE_ROLLOUTS)
    for peer, rollouts in theirs.items():
        score = task.score(shown, rollouts)
        for field, name, unit, target in MEASURES:
            yield Row(
                f"Motion: {name}", "library", case, getattr(ours, field), unit, peer, getattr(score, field), target
            )


def _decisions(case: str, task: Task) -> Iterator[Row]:
    """New runs seen to phase 0.55, and rollouts after each branch in turn is unlearned by a new run of it."""
    motion, rng = MotionMemory().learn(task.demonstrations()), np.random.default_rng(1)
    truth = task.nearest([branch.path for branch in motion.branches])[0]
    seen, least, most = round(0.55 * task.steps), 1.0, 0.0
    for branch in range(len(task.counts)):
        for _ in range(100):
            modes = motion.next_state((seen - 1) / (task.steps - 1), task.run(branch, rng)[:seen]).modes
            least = min(least, sum(mode.probability for mode in modes if truth[mode.branch] == branch))
        name = motion.unlearn(task.run(branch, rng))
        most = max(most, np.mean(task.nearest(motion.sample(ROLLOUTS))[0] == branch))
        motion.lift(name)
    yield Row("Motion: least probability of the branch taken", "library", case, least, "", target="at least 0.95")
    yield Row("Motion: rollouts on an unlearned branch", "library", case, most, "of all", target="at most 0.005")


def _family() -> Iterator[Row]:
    """Every shape with every kind of noise, half of them with demonstrations of different lengths."""
    cases = [Task(paths, counts, noise) for paths, counts in FAMILY for noise in tasks.NOISES]
    scores, found = [], 0
    for seed, task in enumerate(cases, 1000):
        shown = task.demonstrations(seed, uneven=seed % 2 == 1)
        motion = MotionMemory().learn(shown)
        scores.append(task.score(shown, motion.sample(ROLLOUTS)))
        found += len(motion.branches) == len(task.counts)
    yield Row("Motion: right number of branches", "library", f"{len(cases)} varied tasks", found, "tasks")
    for field, name, unit, target in MEASURES:
        worst = min if field in ("on_path", "variation") else max
        value = worst(getattr(score, field) for score in scores)
        yield Row(f"Motion: {name}", "library", f"worst of {len(cases)} varied tasks", value, unit, target=target)


def _unsteady() -> Iterator[Row]:
    """The same shapes with pauses, waits and threefold speeds, and handwritten shapes."""
    rng, found, strays = np.random.default_rng(0), 0, []
    for seed, task in enumerate([Task(paths, counts) for paths, counts in FAMILY] * 5):
        shown, curves = task.demonstrations(seed), KDTree(np.vstack(task.paths(np.linspace(0, 1, 2000))))
        motion = MotionMemory().learn(unsteady(run, rng, jitter=2e-4) for run in shown)
        found += len(motion.branches) == len(task.counts)
        strays.append(curves.query(motion.sample(100))[0].max() / curves.query(shown)[0].max())
    case = f"{len(strays)} tasks with pauses"
    yield Row("Motion: right number of branches", "library", case, found, "tasks")
    yield Row("Motion: furthest from a true path", "library", f"worst of {case}", max(strays), "x shown")
    whole = sum(len(MotionMemory().learn(scribble(seed)).branches) == 1 for seed in range(100, 200))
    yield Row("Motion: right number of branches", "library", "100 made-up handwritten shapes", whole, "tasks")


def _predictions(case: str, runs: np.ndarray) -> Iterator[Row]:
    """Each peer gets the settings with its lowest position error on the left-out runs themselves."""
    seen = len(range(0, SEEN, EVERY))
    ours, theirs = [], {"gmr": [], "ProMP": []}
    for index, run in enumerate(runs):
        others = np.delete(runs, index, axis=0)
        expected = MotionMemory().learn(others).sample(500, run[:SEEN]).mean(axis=0)
        ours.append(_errors(expected[::EVERY][seen:], run[::EVERY][seen:]))
        for peer, predict in (("gmr", peers.gmr_predictions), ("ProMP", peers.promp_predictions)):
            predictions = predict(others[:, ::EVERY], run[::EVERY][:seen])
            theirs[peer].append([_errors(prediction, run[::EVERY][seen:]) for prediction in predictions])
    for peer, errors in theirs.items():
        best = min(np.mean(errors, axis=0).tolist())
        for name, unit, own, other in zip(
            ("position", "orientation"), ("mm", "mrad"), np.mean(ours, 0), best, strict=True
        ):
            yield Row(
                f"Motion: {name} from the first third", "library", f"Panda, {case}", own, unit, peer, other, "lower"
            )


def _errors(predicted: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """The mean distance in mm and the mean angle in mrad."""
    a, b = (poses[:, 3:] / np.linalg.norm(poses[:, 3:], axis=1, keepdims=True) for poses in (predicted, true))
    angles = 2 * np.arccos(np.minimum(np.abs(np.sum(a * b, axis=1)), 1))
    return 1000 * np.linalg.norm(predicted[:, :3] - true[:, :3], axis=1).mean(), 1000 * angles.mean()
