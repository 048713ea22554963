"""What a model is shown of a result."""

from pydantic import PositiveInt

from agent_reach.model.frozen import Frozen, Many


class ResultSpec(Frozen):
    fields: Many[str] = ()
    """The fields that the model reads. `data` keeps the rest."""
    template: str | None = None
    """A sentence with `{field}` places, shown instead of JSON."""
    snapshot: Many[str] = ()
    """The fields that later steps need."""
    max_chars: PositiveInt | None = None
    """Of the text that the model reads. The rest is kept behind a handle."""


class Hiding(Frozen):
    """Fields, each by its name at any depth or by a path such as `customer.phone` or `orders.*.card`."""

    hide: Many[str] = ()
    """Removed."""
    mask: Many[str] = ()
    """Shown in part, as in `138****5678`."""
    rules_only: Many[str] = ()
    """Removed like `hide`, but rules can still read them."""
