"""What opens an agent of its own to run the heartbeat: the service, the simulation, a program."""
