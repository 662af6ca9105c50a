# Sent to ~/unlearn. Fill in exactly one of the numbered groups. ~/status acknowledges or refuses it.

string name           # what to call what is unlearned (made up if empty); the acknowledgement repeats it
string[] joint_names  # the order of the joint values below; empty means that of ~/status
string frame_id       # the frame of a box or sphere, one of ~/status or of tf; empty means the memory's
bool tool_only        # a box or sphere keeps out only the tool's point, and not the arm's body

# 1. Keep out of configurations like these.
Configuration[] examples

# 2. Keep out of configurations like the present one.
bool current_pose

# 3. Keep out of a box in joint space. Joints that joint_names leaves out may have any value.
float64[] joint_lower
float64[] joint_upper

# 4. Keep the arm out of a box: x, y, z of two corners, in metres. For a turned box, they are in a frame of its own.
float64[] box_lower
float64[] box_upper
float64[] box_orientation  # x, y, z, w of that frame; empty means not turned
float64[] box_origin       # x, y, z of that frame; empty means zero

# 5. Keep the arm out of a sphere: x, y, z and the radius, in metres.
float64[] sphere_centre
float64 sphere_radius

# 6. Allow the place or the branch of this name again.
string lift

# 7. The samples stamped from the first of two times to the second, in seconds, were wrong.
float64[] forget_between

# 8. The samples of the last so many seconds were wrong.
float64 forget_last

# 9. The samples at these configurations were wrong.
Configuration[] forget_samples

# 10. Drop the branch that this example takes. Its header.frame_id names the motion, as on ~/demonstration.
trajectory_msgs/JointTrajectory branch

# 11. Drop the whole motion of this name.
string forget_motion
