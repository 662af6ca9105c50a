# A place beside the Panda, which the demo unlearns. The arm can pass through it.
/**/simulator:
  ros__parameters:
    pillar: [-0.03, 0.38, 0.05, 0.8]  # x, y, radius, height (m)
    solid_pillar: false
