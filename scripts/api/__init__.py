"""Writes the type stubs of the extension, and the API reference of both languages."""
