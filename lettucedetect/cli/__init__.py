"""The command line: arguments, messages and exit codes. Heavy imports wait until a command runs."""
