# A tool, in the measured pose, or a frame, in that of the samples.
string name
geometry_msgs/Pose pose
float64 uncertainty              # the radius that holds its origin 95% of the time, in metres
float64 orientation_uncertainty  # the same angle, in radians
bool lost                        # the arm has changed in a way that leaves it unknown; it is refused until set again
