"""What both ends store, and the HTTP rules for storing it."""
