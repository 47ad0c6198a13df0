"""Starts a checkout and builds bundles. None of this is in the wheel."""
