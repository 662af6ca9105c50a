# A Panda beside a pillar. Once the arm is learned, the configurations that touch the pillar are unlearned.
launch:
  - arg:
      name: config
      default: $(find-pkg-share epigrad_ros)/sim/scenes/pillar.yaml
      description: The parameters of all three nodes.
  - arg: {name: rviz, default: "true", description: Open RViz.}

  - include:
      file: $(find-pkg-share epigrad_ros)/launch/simulation.launch.yaml

  - node:
      pkg: epigrad_ros
      exec: epigrad_teacher
      namespace: $(var namespace)
      output: screen
      param:
        - from: $(var config)

  - node:
      if: $(var rviz)
      pkg: rviz2
      exec: rviz2
      namespace: $(var namespace)
      args: -d $(find-pkg-share epigrad_ros)/config/epigrad.rviz
