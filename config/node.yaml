# A starting point for a real robot. Every parameter is optional; docs/ros.md describes them all.
/**/epigrad:
  ros__parameters:
    # joint_names: [shoulder_pan, shoulder_lift, elbow]
    # lower_limits: [-3.1, -1.5, -2.8]
    # upper_limits: [3.1, 1.5, 2.8]
    # memory_file: /var/lib/robot/arm.npz
    # frame_id: camera
    # tool_frame: marker  # to take the tool's pose from tf
    max_joint_speed: 0.5
