"""A second way in, for a model. It can run a plan as far as its gates, and has no way to pass one."""
