"""What to run: the validated scenario and its batch plans."""
