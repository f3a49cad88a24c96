"""The learned stage, which tells the stripes of a crossing from other things that repeat."""
