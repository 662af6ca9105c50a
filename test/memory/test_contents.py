import tracemalloc

import numpy as np
import pytest

from epigrad_ros import EpigradError, Memory, archive
from epigrad_ros.memory.contents import KEPT, Digest
from examples import tasks

PROBES = tasks.noisy_curve(np.random.default_rng(9), 50)


def curve(count, seed=0):
    return tasks.noisy_curve(np.random.default_rng(seed), count)


def by_x(samples):
    return samples[np.argsort(samples[:, 0])]


def assert_knows_the_curve(memory):
    x = np.linspace(-2.8, 2.8, 50)
    recall = memory.recall(np.column_stack([x, np.zeros(50)]), clamp=[0])
    assert recall.familiar.all()
    assert np.std((recall.point[:, 1] - np.sin(x)) / tasks.noise_at(x)) < 0.6


@pytest.mark.parametrize("first", [1, 30, 300])
def test_an_unrepresentative_first_batch_leaves_no_trace(first):
    samples = by_x(curve(600))
    memory = Memory().learn(samples[:first])
    memory.recall(samples[0])
    memory.learn(samples[first:])
    np.testing.assert_array_equal(memory.uncertainty(PROBES), Memory().learn(samples).uncertainty(PROBES))


def test_rows_learned_one_at_a_time_are_all_stored():
    samples = by_x(curve(400))
    memory = Memory().learn(samples[:1])
    for row in samples[1:]:
        memory.learn(row)
    np.testing.assert_allclose(memory.uncertainty(PROBES), memory.blank().learn(samples).uncertainty(PROBES), rtol=1e-5)
    assert_knows_the_curve(memory)


def test_a_long_drifting_stream_is_known_from_end_to_end():
    memory = Memory()
    for batch in np.split(by_x(curve(30_000)), 6):
        memory.learn(batch)
    assert memory.count == 30_000
    assert_knows_the_curve(memory)


def test_the_kept_rows_are_a_fair_draw_of_all():
    digest = Digest.of(np.zeros((3 * KEPT, 1)), 0)
    for _ in range(KEPT // 4):
        digest += Digest.of(np.ones((4, 1)), 0)
    assert len(digest.rows) == KEPT
    assert digest.rows.mean() == pytest.approx(0.25, abs=0.03)


def test_learning_takes_no_more_room_for_more_rows():
    peaks = []
    for samples in (curve(20_000), curve(200_000)):
        Memory().learn(samples[:20])
        tracemalloc.start()
        Memory().learn(samples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_merging_small_memories_equals_learning_both_sets_in_either_order():
    left, right = np.split(by_x(curve(600)), [200])
    both = Memory().learn(np.vstack([left, right])).uncertainty(PROBES)
    for first, second in ((left, right), (right, left)):
        other = Memory().learn(second)
        np.testing.assert_allclose(Memory().learn(first).merge(other).uncertainty(PROBES), both, rtol=1e-5)
        assert other.count == len(second)


@pytest.mark.parametrize("sizes", [(6000, 9000), (100, 9000), (9000, 100)])
def test_merging_memories_with_one_projection_equals_learning_both_sets(sizes):
    pattern, left, right = Memory().learn(curve(500)), curve(sizes[0], 1), curve(sizes[1], 2)
    merged = pattern.blank().merge(pattern.blank().learn(left)).merge(pattern.blank().learn(right))
    both = pattern.blank().learn(np.vstack([left, right]))
    np.testing.assert_allclose(merged.uncertainty(PROBES), both.uncertainty(PROBES), rtol=1e-5)
    assert merged.count == sum(sizes)


def test_large_memories_with_different_projections_are_not_merged():
    memory = Memory().learn(curve(5000))
    with pytest.raises(EpigradError, match="different projections"):
        memory.merge(Memory().learn(curve(5000, 1)))
    assert memory.count == 5000


@pytest.mark.parametrize("settings", [{}, {"features": 40, "scale": 2, "prior": 0.1, "spread": [2, 1]}])
def test_a_loaded_memory_answers_and_goes_on_learning_like_the_saved_one(tmp_path, settings):
    memory = Memory(3, **settings)
    for change in (lambda m: m, lambda m: m.learn(curve(300)), lambda m: m.unlearn(by_x(curve(300))[:50])):
        change(memory).save(tmp_path / "memory.npz")
        ours, theirs = (
            m.learn(curve(40, 1)).recall(PROBES, [0]) for m in (memory, Memory.load(tmp_path / "memory.npz"))
        )
        np.testing.assert_array_equal(ours.point, theirs.point)
        np.testing.assert_array_equal(ours.covariance, theirs.covariance)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gram", -np.eye(128)),
        ("gram", np.eye(64)),
        ("weights", np.ones((3, 126))),
        ("weights", np.full((3, 128), 1e300)),
        ("weights", np.ones((2, 128))),
        ("spread", np.zeros(2)),
        ("rows", np.empty((0, 2))),
        ("box", np.zeros((2, 2))),
        ("count", -1),
        ("smoothing", 0.0),
    ],
)
def test_a_file_whose_arrays_do_not_fit_together_is_refused(tmp_path, name, value):
    packed = Memory().learn(curve(20)).pack()
    packed["contents"][name] = value
    archive.save(tmp_path / "memory.npz", "memory", packed)
    with pytest.raises(EpigradError, match="cannot load"):
        Memory.load(tmp_path / "memory.npz")
