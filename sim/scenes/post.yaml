# A low post in front of the Panda, which the branching motion passes on either side.
/**/simulator:
  ros__parameters:
    pillar: [0.48, 0.0, 0.04, 0.25]  # x, y, radius, height (m)
    solid_pillar: true
