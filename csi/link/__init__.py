"""The CSI's side of the link."""
