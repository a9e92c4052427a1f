"""`--cache`: keeps decoded samples in front of a dataset."""
