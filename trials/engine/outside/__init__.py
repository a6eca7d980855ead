"""Other people's agent programs, and the gateway through which they reach their model."""
