"""The short form of each stress trial. `python -m benchmarks stress` runs the long ones."""

import signal

import pytest
from support.stress import bad_input, faults, kills, network, soak


def test_under_every_load_at_once_no_request_is_lost_and_no_answer_is_wrong():
    result = soak.soak(15)
    assert result.calls["solved"] > 0.9 * result.calls["sent"] > 100
    assert (result.calls["lost"], result.calls["wrong"], result.calls["shunned"]) == (0, 0, 0)
    assert (result.refused_changes, result.status.changes) == ([], 0)
    assert result.next_state_rate > 0
    assert result.moving["commands"] > result.moving["stops"] > result.moving["commands into the unlearned box"] == 0


def test_a_kill_during_a_save_leaves_a_whole_file_and_no_worker():
    counts = kills.kill_while_saving(3, samples=2000)
    assert [counts[fault] for fault in kills.FAULTS] == [0] * len(kills.FAULTS), counts


def test_the_node_goes_on_when_the_simulator_restarts():
    faults.restart_the_simulator(1)


def test_the_node_goes_on_when_clients_vanish_in_mid_call():
    faults.lose_clients(2)


def test_a_client_with_the_manuals_queue_keeps_its_answer_while_it_is_held_up():
    faults.hold_up_a_client(2)


def test_a_full_disk_is_reported_and_keeps_the_good_file():
    if not faults.may_mount():
        pytest.skip("this user may not mount a file system in a namespace")
    faults.fill_the_disk(1)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_repeated_signals_end_the_node_cleanly_with_its_samples_saved(how):
    faults.signal_twice(1, how)


def test_generated_messages_are_answered_or_refused_with_a_cause():
    counts = bad_input.generated_messages(25)
    assert min(counts["accepted"], counts["refused with a cause"]) > 50


def test_cut_or_altered_files_are_refused_and_kept():
    assert bad_input.damaged_files(100)["refused"] > 80


def test_requests_and_files_past_the_limits_are_refused_under_a_memory_cap():
    assert len(bad_input.past_the_limits(1.01)) == 7


def test_two_arms_in_two_namespaces_do_not_mix():
    network.two_namespaces(20)


def test_the_simulator_and_the_node_work_on_two_hosts():
    if not network.may_make_hosts():
        pytest.skip("this user may not make network namespaces")
    counts = network.two_hosts(2)
    assert (counts["lost"], counts["wrong"]) == (0, 0)
    assert counts["packets received by the node's host"] > counts["solved"] > 0
