# Where a running motion goes next, given the live joint states.
std_msgs/Header header
string motion
string[] columns  # joint names, or x, y, z with or without qx, qy, qz, qw
float64 phase     # 0 at the start of the motion, 1 at its end
bool familiar     # false if the arm is far from every demonstration
Mode[] modes
Configuration[] samples  # drawn from the modes
