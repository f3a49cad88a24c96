"""What detectors and tracker share: observations, ego motion and a crossing's outline."""
