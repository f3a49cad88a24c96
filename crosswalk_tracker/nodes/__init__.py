"""The live graph: a worker for each schedule row, the bag player, and what starts them."""
