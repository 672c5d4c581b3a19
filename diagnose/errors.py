"""The errors that reach a caller. Each message names the cause and what to do."""


class DiagnoseError(Exception):
    """Something that the user can mend. The CLI prints it and exits with status 2."""


class SettingsError(DiagnoseError):
    """The settings or the arguments cannot be used."""


class RecordingError(DiagnoseError):
    """A stored run or a recording cannot be found, read or written."""
