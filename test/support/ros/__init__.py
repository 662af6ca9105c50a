"""A user's side of the nodes: a client, ready-made messages, a driver, and checks of what comes back."""
