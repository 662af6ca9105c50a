# One value for each joint, in radians or metres. The message around it names the joints.
float64[] positions
