"""What a model judge is shown and asked, and how its answers are read."""
