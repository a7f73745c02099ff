"""The graph of deployments: which plans a command takes, in what order, and what passes between them."""
