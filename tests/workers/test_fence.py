import pytest

from agent_reach.executors.workers.fence import Fence


def test_only_listed_names_may_be_looked_up():
    fence = Fence()
    fence.allow([("xn--fsq.test", 443), ("shop.test", 443)])
    for name in ("SHOP.test.", b"shop.test", "例.test", "localhost", "127.0.0.1", None):
        fence.audit("socket.getaddrinfo", (name, 443))
    for name in ("secret.shop.test", "shop.test.elsewhere.test"):
        with pytest.raises(PermissionError, match="`egress`"):
            fence.audit("socket.getaddrinfo", (name, 443))
