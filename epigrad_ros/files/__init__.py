"""Files that people bring and take away: tables, ROS 2 bags, pictures and the node's memory file."""
