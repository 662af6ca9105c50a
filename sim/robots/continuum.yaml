# A soft arm of two sections, each bent by three tendons.
kind: tendon

tendon_angles:  # degrees; where each section's tendons run around the spine
  base: [0, 120, 240]
  tip: [60, 180, 300]
discs: 5  # in each section
disc_spacing: 0.04  # m
disc_radius: 0.015  # m
disc_mass: 0.015  # kg
motor_limit: 1.5  # rad either way
spool_radius: 0.008  # m
tendon_offset: 0.012  # m from the spine
coupling: 0.6  # share of a section's bend that its passing tendons take back from the next section
stiffening: 1.6  # rad; the spine resists more as a section's bend nears this
shortening: 0.5  # share of the tendons' common pull by which a section shortens
compliance: 0.15  # rad per N m, of each disc
