"""Advice in messages names an argument to a Python caller, and a flag on the command line."""

_on_command_line = False  # It is not a context variable, since worker threads write messages too.


def option(argument: str, flag: str | None = None) -> str:
    """Spell a setting as the reader of a message would type it.

    Args:
        argument: The setting in Python, such as ``"overwrite=True"`` or ``"group_by=..."``.
        flag: The setting on the command line. By default it is the flag of the same name.
    """
    if not _on_command_line:
        return argument
    name = argument.partition("=")[0]
    return flag or f"--{name.replace('_', '-')}"


def name_flags(enabled: bool) -> None:
    """Make `option` name flags, or arguments again. Only the command line and its workers call this."""
    global _on_command_line
    _on_command_line = enabled
