"""Lighter forms of pages, and of the pictures and fonts in them."""
