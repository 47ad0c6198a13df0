"""Jobs, as the laptop sees them: placing them with an SSI, and taking in what they send."""
