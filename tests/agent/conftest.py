from tests.support.shop import open_shop, provider, reach, session, shop  # noqa: F401
