"""URDFs: the user's own as a prior and a body, and what is written back."""
