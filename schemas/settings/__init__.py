"""Settings from flags, `WIRESHIFT_*` variables and TOML. `root` holds the whole; each table has its own module."""
