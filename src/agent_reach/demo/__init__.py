"""A small invented shop, its catalogue, and the conversations that `reach demo` plays."""
