# A state that a motion is to pass through: joints, or the tool's position with or without its orientation. Empty means none.
sensor_msgs/JointState joints  # of a motion of joints; without names, in the order of its columns
float64[] position             # x, y, z
float64[] orientation          # x, y, z, w
string frame_id                # of those two: a frame of ~/status or of tf; empty means the memory's
