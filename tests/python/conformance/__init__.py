"""Every operation on every device, dtype and layout. See docs/conformance.md."""
