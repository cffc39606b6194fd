"""Random programs, whose fused, unfused and reference results must agree. See `python -m fuzz --help`."""
