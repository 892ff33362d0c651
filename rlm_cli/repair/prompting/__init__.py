"""This package writes the prompts for models and reads their answers. The prompts' wording is tuned."""
