"""The nearest-neighbour filter, the ego motion that it runs on, and the answer that it gives."""
