"""The repository agent: the laptop's watches, their history, and the saved pages that they keep current."""
