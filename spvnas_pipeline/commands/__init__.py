"""The commands of `spvnas`."""
