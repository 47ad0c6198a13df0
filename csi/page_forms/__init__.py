"""Which form of a page the browser gets: full, lite or text."""
