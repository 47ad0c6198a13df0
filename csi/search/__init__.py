"""Searching from the laptop."""
