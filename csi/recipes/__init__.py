"""The results of recipes, on the laptop."""
