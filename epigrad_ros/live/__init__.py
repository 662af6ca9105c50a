"""What a running node knows and decides, in arrays and plain objects. Nothing here needs ROS."""
