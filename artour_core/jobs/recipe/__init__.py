"""Recipes: TOML files that say which pages to read and what to take from them."""
