"""Errors that cross the sidecar's parts."""


class UserError(Exception):
    """Something that the user can mend. The message names the cause and the likely fix, and commands print only it."""


class StoreUnavailable(Exception):
    """The store is down or full. The call may or may not have taken effect, and is safe to repeat."""


class WrongFormat(UserError, StoreUnavailable):
    """The store is in another release's format. It stops a start, and a running replica treats it as an outage."""
