"""Asking and telling the machine's mail server, through its own commands."""
