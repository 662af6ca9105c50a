"""The ROS 2 nodes: messages in, library calls, messages out."""

import sys

sys.path.append(f"{sys.prefix}/lib/epigrad_ros/generated")  # where pip puts `tf2_msgs`; an installed ROS's comes first
