# UFACTORY's xArm6. The URDF and its meshes come with PyBullet.
kind: rigid
urdf: xarm/xarm6_robot.urdf
tool_link: link6
home: [0, -0.3, -1.0, 0, 1.3, 0]  # rad
