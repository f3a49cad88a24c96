"""The generated street: its shape, its paint and what stands along it."""
