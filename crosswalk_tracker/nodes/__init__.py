"""The live graph: a process per schedule row, the bag player, and what starts them."""
