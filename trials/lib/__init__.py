"""What the Django apps share."""
