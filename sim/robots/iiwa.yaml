# KUKA's LBR iiwa. The URDF and its meshes come with PyBullet.
kind: rigid
urdf: kuka_iiwa/model.urdf
tool_link: lbr_iiwa_link_7
home: [0, 0.4, 0, -1.4, 0, 1.2, 0]  # rad
