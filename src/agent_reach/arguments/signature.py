"""Everything about one capability's arguments that can be worked out before a call."""

from agent_reach.arguments.binding import Binding
from agent_reach.arguments.schema import Schema
from agent_reach.arguments.shape import Shape
from agent_reach.model.capability import Capability
from agent_reach.model.json import dumps


class Signature:
    """Raises `UnusableSchema`."""

    def __init__(self, capability: Capability) -> None:
        schema = Schema(capability.parameters)
        self.is_valid = schema.validator("").is_valid
        self.shape = shape = Shape.root(schema)
        confirmation = capability.confirmation
        self.takes_reason = confirmation is not None and confirmation.reason is not None

        context = dict.fromkeys((*capability.required_context, *capability.optional_context))
        bind = capability.bindings
        bindings = [Binding.of(name, identity, shape) for name, identity in bind.items()]
        self.bindings = bindings
        self.late_bindings = [each for each in bindings if not each.listed or len(each.path) > 1]
        """Those that validation may have run without."""

        self.context = [name for name in context if name not in bind]
        self.required_context = [
            name for name in capability.required_context if name not in bind and name not in shape.required
        ]
        """Those that validation would not miss."""
        self.unlisted_context = [name for name in self.context if name not in shape.names]

        self.offered_names = [name for name in (*shape.names, *self.unlisted_context) if name not in bind]
        """What a model may be told to send."""
        self.names = None if shape.takes_any_name else set(shape.names)
        """None where any name is taken."""

        # An imported tool's backend applies its own defaults.
        self.defaults = {} if capability.source else _valid_defaults(shape)
        """As JSON text, so that each call gets its own copy."""
        self.required_defaults = [name for name in self.defaults if name in shape.required]


def _valid_defaults(shape: Shape) -> dict[str, str]:
    stated = {name: shape.field(name).keywords.get("default") for name in shape.properties}
    return {
        name: dumps(default)
        for name, default in stated.items()
        if default is not None and shape.field(name).accepts(default)
    }
