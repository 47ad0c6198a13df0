"""Packages: named sets of pages, gathered on the wired side and sent within a budget."""
