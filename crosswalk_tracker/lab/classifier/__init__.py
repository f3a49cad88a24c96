"""Training of the camera's classifier. Nothing here runs on a vehicle."""
