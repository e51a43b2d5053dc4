"""Pickles live code for a child process, with its file names and its globals as they are now."""

from __future__ import annotations

import io
import marshal
from types import CodeType, ModuleType
from typing import Any

from tdcheck_host.errors import is_users


def by_value(live: object, module: ModuleType | None) -> bytes:
    """The user's `module` travels with it, since the child may not be able to import a test or a notebook."""
    import cloudpickle  # Most runs name a file, and do without it.

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, CodeType):  # cloudpickle would drop the file's name.
                return marshal.loads, (marshal.dumps(part),)
            return super().reducer_override(part)

    # A module that was made in memory has no spec, and no other process can import it.
    file = getattr(module, "__file__", None) or "<built-in>"
    is_own = module is not None and (module.__spec__ is None or is_users(file))
    register = module and is_own and module.__name__ not in cloudpickle.list_registry_pickle_by_value()
    if register:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(pickled := io.BytesIO(), protocol=4).dump(live)
    finally:
        if register:
            cloudpickle.unregister_pickle_by_value(module)
    return pickled.getvalue()
