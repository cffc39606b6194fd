"""Times frit beside its peers. Run it with `./dev bench`."""
