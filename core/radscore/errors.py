"""How radscore says no."""


class Refusal(Exception):
    """Input that cannot be used beyond doubt. The message says why, and what to do about it."""


class Incomplete(Refusal):
    """A refusal that more data may lift: a missing series, slice or contour."""


class WrongUsage(Refusal):
    """A command's options do not go together."""
