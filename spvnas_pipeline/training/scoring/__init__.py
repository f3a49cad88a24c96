"""IoU of a model on labelled scans."""
