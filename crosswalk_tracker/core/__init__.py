"""What all layers share: observations, ego motion, and a crossing's shape and outline."""
