"""Learning over time: the store of samples, when to fit, and the detection and diagnosis of a change."""
