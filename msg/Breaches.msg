# How often the simulator's servos have been driven past a limit since it started. Exploring does not count.
uint32 speed
uint32 acceleration
