"""How a field of a settings dataclass describes itself as a node's parameter."""

import dataclasses
from typing import Any


def parameter(default: Any, description: str, bounds: Any = None, *, of: Any = None, live: bool = False) -> Any:
    """A field. `of` is the type of a list's entries; a `live` one can be set while the node runs."""
    metadata = {"description": description, "bounds": bounds, "of": of, "live": live}
    return dataclasses.field(default=default, metadata=metadata)
