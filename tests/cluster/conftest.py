from tests.support.servers import postgresql, postgresql_url, redis_server, state  # noqa: F401
