"""What can go wrong. Each message is a short sentence that names the cause and the remedy."""


class LunecutError(Exception):
    """A fault that the user can act on."""


class InvalidInput(LunecutError, ValueError):
    """Data or options that cannot be used as given."""


class TooLarge(InvalidInput):
    """Input past a stated limit."""


class NotFound(LunecutError):
    """No such dataset, edit, model, version, alias or job."""


class Conflict(LunecutError):
    """The request clashes with what is stored."""


class Busy(LunecutError):
    """The job queue is full."""


class Unavailable(LunecutError):
    """Something that the request needs is down for now."""


class Unauthenticated(LunecutError):
    """The request carries no valid key."""


class Forbidden(LunecutError):
    """The caller may not do this."""
