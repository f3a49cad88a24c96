"""The three containers that bags come in, each read as far as it is intact and without its index.

Bag libraries need the index that a recorder writes last, which is what a power loss takes away.
"""
