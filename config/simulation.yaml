# docs/simulator.md describes the simulator's parameters, and docs/ros.md the node's.
/**/simulator:
  ros__parameters:
    position_noise: 0.0005
    orientation_noise: 0.002

/**/epigrad:
  ros__parameters:
    max_joint_speed: 1.0
