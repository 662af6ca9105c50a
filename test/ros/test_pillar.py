from support.ros.pillar import moves_near_the_pillar, taught


def test_whole_moves_keep_out_of_the_pillar_of_the_launch_file_on_the_arm_that_the_node_learned():
    with taught(explore_speed=3.0) as (client, world):
        straight, planned = (moves_near_the_pillar(client, world, service, 600) for service in ("solve_path", "plan"))
    assert len(planned) > len(straight) > 100
    assert max(straight.mean(), planned.mean()) < 0.01
