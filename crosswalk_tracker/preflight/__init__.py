"""What is wrong with a vehicle's set-up, and how to fix it, from the messages that it sends."""
