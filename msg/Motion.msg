# A learned motion.
string name
string[] columns       # joint names, or x, y, z with or without qx, qy, qz, qw
uint32 demonstrations
float64 duration       # seconds
float64[] branches     # the probability of each way through it
