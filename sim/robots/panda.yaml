# Franka Emika's Panda. The URDF and its meshes come with PyBullet.
kind: rigid
urdf: franka_panda/panda.urdf
tool_link: panda_grasptarget
home: [0, -0.4, 0, -2.2, 0, 1.8, 0.8]  # rad
