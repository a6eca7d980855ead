"""These routes name checkpoints, so they are for operators."""
