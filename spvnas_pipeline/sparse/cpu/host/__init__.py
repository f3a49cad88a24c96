"""What depends on the computer: vector instructions, tiles, weight layout, threads and memory."""
