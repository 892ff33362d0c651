"""From a model's reply to a new tree."""
