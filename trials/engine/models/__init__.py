"""What plays the agent: a model at an endpoint, or a scripted control."""
