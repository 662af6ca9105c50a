# A Panda is shown two ways past a post, and then goes on taking each as often as it was shown.
launch:
  - arg: {name: rviz, default: "false", description: Open RViz.}

  - include:
      file: $(find-pkg-share epigrad_ros)/launch/pillar.launch.yaml
      arg:
        - {name: config, value: $(find-pkg-share epigrad_ros)/config/branching.yaml}
