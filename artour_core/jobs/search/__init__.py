"""A search of the SSI's views that was asked for with no link."""
