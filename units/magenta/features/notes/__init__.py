"""What the agent writes down in its blocks: context slots, and notes on people."""
