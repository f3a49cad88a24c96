"""Scores against labels and truth."""
