"""Undo for what is deleted on artour's pages."""
