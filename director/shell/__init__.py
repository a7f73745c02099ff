"""Running blocks in bash, here or on a host."""
