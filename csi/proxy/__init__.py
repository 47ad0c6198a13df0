"""The proxy that the browser talks to."""
