"""What deeplake's own threads must know of the batch that they work for."""

from contextvars import Context, copy_context
from dataclasses import dataclass, field


@dataclass
class Errand:
    context: Context = field(default_factory=copy_context)
    """Holds the batch's meter, which those threads do not inherit."""
    given_up: bool = False
    failure: Exception | None = None
    """What the store raised. deeplake wraps such errors, and swallows some."""
