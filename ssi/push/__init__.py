"""Pushing what the browser is about to ask for."""
