"""An HTTP cache, and the rules by which it stores and serves."""
