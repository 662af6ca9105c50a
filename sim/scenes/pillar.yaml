# A pillar within the arm's reach. The teacher unlearns what touches it.
/**/simulator:
  ros__parameters:
    pillar: [0.1, 0.35, 0.05, 1.0]  # x, y, radius, height (m)

/**/teacher:
  ros__parameters:
    lesson: pillar
