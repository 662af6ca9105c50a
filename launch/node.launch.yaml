# The node alone, for a real robot.
launch:
  - arg:
      name: config
      default: $(find-pkg-share epigrad_ros)/config/node.yaml
      description: The node's parameters.
  - arg: {name: namespace, default: /, description: One for each arm.}
  - arg: {name: joint_states, default: joint_states, description: The arm's JointState topic.}
  - arg: {name: tool_pose, default: tool_pose, description: The tracker's PoseStamped topic.}
  - arg: {name: tool_point, default: tool_point, description: The tracker's PointStamped topic.}
  - arg:
      name: commands
      default: epigrad/joint_trajectory
      description: The controller's JointTrajectory topic. By default, commands reach no controller.

  - node:
      pkg: epigrad_ros
      exec: epigrad_node
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var config)
      remap:
        - {from: joint_states, to: $(var joint_states)}
        - {from: tool_pose, to: $(var tool_pose)}
        - {from: tool_point, to: $(var tool_point)}
        - {from: ~/joint_trajectory, to: $(var commands)}
