"""The two ways to run a model: layer by layer in PyTorch, or fused on the CPU without it."""
