"""What the tests build on: simulated arms, real data, ROS clients and stress trials. The benchmarks use it too."""
