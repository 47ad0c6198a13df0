"""Forms: what a page offers, what the browser submitted, and how the two belong together."""
