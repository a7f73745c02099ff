"""Plans in a git repository: the commit that ran, merging two records, and the lock on a remote."""
