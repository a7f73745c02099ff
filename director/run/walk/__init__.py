"""`director walk`: going through a guide that is not a plan, one block at a time."""
