# A simulated arm that moves about, and the node that learns it and commands it.
launch:
  - arg:
      name: config
      default: $(find-pkg-share epigrad_ros)/config/simulation.yaml
      description: The parameters of both nodes.
  - arg: {name: namespace, default: /, description: One for each arm.}
  - arg: {name: model, default: panda, description: "panda, iiwa, xarm6, sagging, continuum, or a URDF file."}
  - arg: {name: gui, default: "false", description: Open PyBullet's window.}

  - node:
      pkg: epigrad_ros
      exec: epigrad_simulator
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var config)
        - {name: model, value: $(var model)}
        - {name: gui, value: $(var gui)}

  - include:
      file: $(find-pkg-share epigrad_ros)/launch/node.launch.yaml
      arg:
        - {name: commands, value: joint_trajectory}
