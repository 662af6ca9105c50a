"""What a node runs on: its process, threads, fitting worker and parameters."""
