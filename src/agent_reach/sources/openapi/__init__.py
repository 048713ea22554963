"""Swagger 2 and OpenAPI 3 descriptions, imported as HTTP capabilities."""
