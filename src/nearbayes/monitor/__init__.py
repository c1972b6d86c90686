"""What the training rows looked like, and when a new row or its answer should be doubted."""
