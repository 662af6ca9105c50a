"""The demo and the teacher: clients of the node that use its public topics and services alone."""
