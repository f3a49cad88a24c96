"""Node plumbing. Besides the node modules, only this package imports rclpy."""
