"""Files that people bring and take away: tables, ROS 2 bags, saved memories and URDF."""
