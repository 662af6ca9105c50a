"""The `epigrad` node's topics and services, a file for each group. A callback converts, calls, and converts back."""
