"""Inverse kinematics: a goal, the seeds and the descent that reach it, the acceptance of an answer, and batches."""
