"""Packages on the laptop: making them, what is on board of them, and carrying them as files."""
