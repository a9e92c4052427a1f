"""What deeplake's own threads must know of the batch that they work for."""

from contextvars import Context, copy_context
from dataclasses import dataclass, field

from storeload.formats.hub.catalogue import Tensor


@dataclass
class Errand:
    context: Context = field(default_factory=copy_context)
    """Holds the batch's meter, which those threads do not inherit."""
    tensor: Tensor | None = None
    """The one being read."""
    given_up: bool = False
    failure: Exception | None = None
    """What the store raised. deeplake wraps such errors, and swallows some."""

    def raise_failure(self) -> None:
        if self.failure is not None:
            raise self.failure
