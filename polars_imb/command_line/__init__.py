"""The `polars-imb` command."""

from polars_imb.command_line.commands import main

__all__ = ["main"]
