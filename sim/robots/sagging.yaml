# A low-cost arm of five servos, whose gears are inexact and whose joints yield to gravity.
kind: geared

# Each joint turns about `axis` by up to `limit` (rad) either way. Its rod ends at `reach` (m) and weighs `mass` (kg).
segments:
  - {name: shoulder_pan, axis: [0, 0, 1], reach: [0.03, 0, 0.11], limit: 1.9, mass: 0.12}
  - {name: shoulder_lift, axis: [0, 1, 0], reach: [0.028, 0, 0.14], limit: 1.6, mass: 0.12}
  - {name: elbow, axis: [0, 1, 0], reach: [0, 0.005, 0.135], limit: 1.6, mass: 0.11}
  - {name: wrist_flex, axis: [0, 1, 0], reach: [0, 0, 0.06], limit: 1.6, mass: 0.08}
  - {name: wrist_roll, axis: [0, 0, 1], reach: [0.015, 0, 0.1], limit: 2.7, mass: 0.15}

ratio_error: [0.012, -0.008, 0.01, -0.015, 0.006]
runout: [0.008, 0.006, 0.009, 0.01, 0.007]  # rad, once a turn: the output gear is off centre
ripple: [0.002, 0.003, 0.002, 0.003, 0.002]  # rad, three times a turn: so is the gear before it
phase: [0.4, 2.1, -1.3, 0.9, -2.6]  # rad
compliance: [0.0, 0.03, 0.045, 0.06, 0.06]  # rad per N m
