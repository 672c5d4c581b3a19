"""The errors that reach a caller. Each message names the cause and what to do."""


class DiagnoseError(Exception):
    """The CLI prints it, without a traceback, and exits with its status."""

    status = 2


class SettingsError(DiagnoseError):
    """The settings or the arguments cannot be used."""


class RecordingError(DiagnoseError):
    """A stored run or a recording cannot be found, read or written."""


class OutputError(DiagnoseError):
    """The result cannot be written, as to a full disk."""

    status = 1
