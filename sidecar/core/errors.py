"""Errors that pass between the sidecar's packages."""


class UserError(Exception):
    """Something that the user can fix. The message names the cause and the likely fix, and commands print only that."""


class StoreUnavailable(Exception):
    """The store is down or full. The call may or may not have taken effect, and is safe to repeat."""


class IncompatibleStore(UserError, StoreUnavailable):
    """This release cannot use the store, for example because of its format or its server's version.

    It stops a start, and a running replica treats it as an outage.
    """
