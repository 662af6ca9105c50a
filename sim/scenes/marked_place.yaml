# A place behind the Panda's elbow, which the demo unlearns. The arm can pass through it.
/**/simulator:
  ros__parameters:
    pillar: [-0.13, 0.3, 0.05, 0.8]  # x, y, radius, height (m)
    solid_pillar: false
