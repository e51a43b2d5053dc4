"""Moved to `checks.defaults`."""

from checks.defaults import with_defaults as with_defaults
