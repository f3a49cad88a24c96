"""What depends on the processor: vector instructions, tiles, weight layout, threads and memory."""
