"""What both ends use."""
