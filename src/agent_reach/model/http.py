"""How a capability's arguments become an HTTP request."""

from agent_reach.model.frozen import Frozen


class RequestMap(Frozen):
    """Maps arguments to the backend's names and places."""
