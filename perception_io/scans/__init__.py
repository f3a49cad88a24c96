"""A module per kind of scan file, each with `load(path) -> ScanFile`. Their libraries load only when used."""
