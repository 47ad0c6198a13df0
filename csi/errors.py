"""The error that reaches users as its message alone."""


class UserError(Exception):
    """What was asked cannot be done. The message names the cause and the next step."""
