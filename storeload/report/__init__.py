"""Results as text and pages. Nothing is computed here."""
