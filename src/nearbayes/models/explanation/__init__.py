"""What all explanations share. Each kind of model adds its own reasons."""
