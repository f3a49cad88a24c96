"""A weight-sharing supernet, and the search for its best subnet."""
