"""Form submissions: taking them in, and editing them again."""
