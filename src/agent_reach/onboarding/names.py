"""Names for sources and environment variables."""

import re

_FILLER = frozenset({"api", "apis", "rest", "openapi", "swagger", "the", "http", "docs", "spec", "example"})
_MOST_WORDS = 3


def source_name(written: str, otherwise: str) -> str:
    return re.sub(r"[^\w-]+", "_", written).strip("_") or otherwise


def name_from_title(title: str) -> str:
    """`Swagger Petstore - OpenAPI 3.0` is `petstore`. Empty where no word of the title would do."""
    words = [word for word in re.findall(r"[a-z0-9]+", title.lower()) if not re.fullmatch(r"v?\d+", word)]
    return "_".join([word for word in words if word not in _FILLER][:_MOST_WORDS])[:32]


def variable_name(*parts: str) -> str:
    name = "_".join(re.findall(r"[A-Z0-9]+", " ".join(parts).upper()))
    return name if name[:1].isalpha() else f"REACH_{name}"
