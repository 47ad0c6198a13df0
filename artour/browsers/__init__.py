"""Opens a browser on a profile of its own, which uses the CSI and alone trusts its authority."""
