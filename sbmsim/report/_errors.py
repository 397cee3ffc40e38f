class CommandError(Exception):
    """A command's input, or its flags, cannot be used."""
