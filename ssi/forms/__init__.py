"""Delivery of forms that were filled in some time ago."""
