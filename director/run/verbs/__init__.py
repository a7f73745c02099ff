"""One file for each verb: its policy, and what it does in one run of one plan."""
