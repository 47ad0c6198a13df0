"""The subcommands of artour. Each imports heavy modules only when it runs."""
