"""The pages that the CSI makes itself."""
