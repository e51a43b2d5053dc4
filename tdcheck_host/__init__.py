"""Runs users' code where it can harm nothing."""
