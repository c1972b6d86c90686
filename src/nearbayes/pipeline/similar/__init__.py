"""The nearest rows of a table or of a saved model: `finder`, and its two faces."""
