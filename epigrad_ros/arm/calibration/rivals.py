"""Other chains that explain the samples as well as the best one. Where they disagree with it, the model is unsure."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.calibration.chain_fit import ChainFit, ChainFitter
from epigrad_ros.arm.calibration.drive import freed
from epigrad_ros.arm.calibration.edits import levelled, relocated
from epigrad_ros.arm.calibration.neighbours import systematic_share, varied_rows
from epigrad_ros.arm.calibration.structure_search import SAMPLES_PER_AXIS, Structure, is_narrow
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain, linearised
from epigrad_ros.arm.kinematics.forward_model import unpack_chain
from epigrad_ros.arm.kinematics.record import MAX_AXES, MAX_RIVALS
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, put
from epigrad_ros.errors import EpigradError

ROWS = 500  # on which rivals are compared
MOST_CANDIDATES = 24
RULED_OUT = 12.0  # log-odds; a chain that is this much less likely than the best is no rival
SHORTLISTED = 12.0  # the same in the search's own score, which is about a third of the log-likelihood
RESOLUTION = 1e-5  # errors below this share of the workspace, or these radians, tell no chain from another
ON_SAMPLES = 3.0  # times its disagreement at the samples, from which a rival's disagreement elsewhere counts
WRONG_ROW = 4.0  # medians


@dataclass(frozen=True)
class Rivals:
    """The `best` chain and the `others`. A disagreement up to `floors` (2,), in metres and radians, is their noise."""

    best: Chain
    others: tuple[Chain, ...]
    floors: Array

    def beside_joint_errors(self) -> "Rivals | None":
        """Without the chains that only have more ratios estimated: the joint errors' own posterior covers those."""
        others = tuple(chain for chain in self.others if not _is_freer(chain, self.best))
        return Rivals(self.best, others, self.floors) if others else None

    def write(self, record: Record) -> None:
        put(record, rival_count=len(self.others), rival_floors=self.floors)
        for place, chain in enumerate((self.best, *self.others)):
            record.rival_axes[place], record.rival_tables[place, : len(chain) + 1] = len(chain), chain.table

    def pack(self) -> dict[str, Any]:
        others = {str(number): chain.pack() for number, chain in enumerate(self.others)}
        return {"best": self.best.pack(), "others": others, "floors": self.floors}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Rivals":
        others = tuple(unpack_chain(each, width) for each in section.section("others").numbered())
        if len(others) > MAX_RIVALS:
            raise EpigradError(f"it has {len(others)} rival chains; the limit is {MAX_RIVALS}")
        return cls(unpack_chain(section.section("best"), width), others, section.array("floors", (2,)))


def find_rivals(
    structure: Structure, samples: Samples, probes: Array, order: Array | None
) -> tuple[Chain, Rivals | None]:
    """The best chain on more of `samples` than the search saw, and its rivals that differ at `probes` (M, n).

    If the best chain keeps a stated `order`, no rival departs from it, or has couplings that the samples do not show.
    """
    middle, found = np.median(samples.joints, axis=0), structure.fit
    few = SAMPLES_PER_AXIS * (len(found.chain) + 1)
    small, large = (ChainFitter(samples[varied_rows(samples.joints, rows)], middle) for rows in (few, ROWS))
    chain, probes = found.chain.zeroed_at(middle), probes - middle
    swapped = [relocated(chain, axis, axis + 1) for axis in range(len(chain) - 1)]
    tried = [fit.chain.zeroed_at(middle) for fit in structure.alternatives if _is_shortlisted(fit, found, few)]
    reference = small.fit(chain)
    candidates = [*swapped, freed(chain), *tried]
    if _keeps(chain, order) or not is_narrow(np.ptp(small.joints[:, chain.joints], axis=0)):
        candidates = [each for each in candidates if not _is_freer(each, chain)]
    elif len(chain) < MAX_AXES:
        candidates += [levelled(chain, axis + 1, undone, 0.8, -1) for axis in range(len(chain)) for undone in (1, 2)]
    fits = [small.fit(each) for each in candidates if _keeps(each, order) or not _keeps(chain, order)]
    fits = [fit for fit in fits if _is_shortlisted(fit, reference, few, small.spread)]
    shortlist = _widest(reference.chain, [fit.chain for fit in fits], small, probes, MOST_CANDIDATES)
    if shortlist is None:
        return found.chain, None

    chains = [large.fit(each).chain for each in (reference.chain, *shortlist.others)]
    errors = [large.linearise(each)[0] for each in chains]
    rows = 1 / (1 / len(large.joints) + systematic_share(large.joints, errors[0]) * 4 / few)  # as good as independent
    sizes = np.linalg.norm(np.reshape(errors, (len(chains), len(large.joints), -1, 3)), axis=3)
    sizes = (
        np.minimum(sizes, WRONG_ROW * np.median(sizes[0], axis=0))
        + RESOLUTION * np.array([large.spread, 1])[: sizes.shape[2]]
    )
    costs = 1.5 * rows * np.log((sizes**2).mean(axis=1)).sum(axis=1)
    freer = np.array([_is_freer(each, chain) for each in chains])
    winner = int(np.argmin(np.where(freer, np.inf, costs + 2 * RULED_OUT * (np.arange(len(chains)) > 0))))
    others = [each for index, each in enumerate(chains) if index != winner and costs[index] < costs[winner] + RULED_OUT]
    rivals = _widest(chains[winner], others, large, probes, MAX_RIVALS)
    best = chains[winner].zeroed_at(-middle)
    return best, rivals and Rivals(best, tuple(each.zeroed_at(-middle) for each in rivals.others), rivals.floors)


def _is_shortlisted(fit: ChainFit, best: ChainFit, rows: int, spread: float = 0.0) -> bool:
    exact = (np.maximum(fit.errors, fit.local_errors) < RESOLUTION * np.array([spread, 1.0])).all()
    return bool(exact or (fit.score - best.score) * rows < SHORTLISTED)


def _is_freer(chain: Chain, other: Chain) -> bool:
    return bool(np.count_nonzero(chain.estimated) > np.count_nonzero(other.estimated))


def _keeps(chain: Chain, order: Array | None) -> bool:
    if order is None:
        return False
    return np.array_equal(chain.columns[np.isin(chain.columns, order)], order[np.isin(order, chain.columns)])


def disagreements(best: Chain, other: Chain, joints: Array, outputs: int) -> Array:
    """(N, 2): the distance and, for 6 `outputs`, the angle between the two chains' tools at `joints` (N, n)."""
    errors = np.zeros((len(joints), outputs))
    linearised(other.table, np.ascontiguousarray(joints), np.hstack(best.poses(joints)), errors, np.empty((0, 0, 0)))
    return np.linalg.norm(np.pad(errors, ((0, 0), (0, 6 - outputs))).reshape(-1, 2, 3), axis=2)


def _widest(best: Chain, others: list[Chain], fitter: ChainFitter, probes: Array, most: int) -> Rivals | None:
    """The few of `others` that differ most from `best` at the `probes`, beyond what they do at the samples."""
    if not others:
        return None
    units = np.array([fitter.spread, 1.0])
    at_samples = np.array([disagreements(best, other, fitter.joints, fitter.outputs) for other in others])
    floors = ON_SAMPLES * np.sqrt((at_samples**2).mean(axis=1)) + RESOLUTION * units
    gaps = np.array([disagreements(best, other, probes, fitter.outputs) for other in others])
    gaps = np.log(np.maximum(gaps / floors[:, None], 1))
    covered, chosen = np.zeros(gaps.shape[1:]), list[int]()
    while len(chosen) < most and (gains := np.maximum(gaps - covered, 0).mean(axis=(1, 2))).max() > 0.01:
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, gaps[chosen[-1]])
    return Rivals(best, tuple(others[index] for index in chosen), floors[chosen].max(axis=0)) if chosen else None


def swapped_joints(rivals: Rivals) -> list[int]:
    """The joints whose place in the chain some rival disputes, in the best chain's order."""
    own, disputed = rivals.best.columns[rivals.best.columns != PASSIVE], set()
    for other in rivals.others:
        shared, theirs = own[np.isin(own, other.columns)], other.columns[np.isin(other.columns, own)]
        disputed.update(shared[shared != theirs].tolist())
    return [joint for joint in own.tolist() if joint in disputed]
