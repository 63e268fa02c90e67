"""The subcommands of `anatreg`, one to a module."""
