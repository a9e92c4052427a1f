"""The storeload command."""
