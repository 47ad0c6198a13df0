"""Requests that wait for the link, and their results."""
