"""The text index, which holds a laptop's saved pages and each of an SSI's views."""
