"""Weights, references, reports and theta: frozen together as one generation."""
