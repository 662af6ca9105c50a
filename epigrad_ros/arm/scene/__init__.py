"""What was unlearned: the regions, their compiled form, and the checks of a configuration or a move against them."""
