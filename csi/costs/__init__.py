"""Counting what the link costs, and spending less on it."""
