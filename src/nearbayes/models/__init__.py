"""What every kind of model is asked for. `classifier.kinds` lists the kinds."""
