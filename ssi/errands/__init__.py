"""Queued work, which carries on with the link down and is kept until the device has it."""
