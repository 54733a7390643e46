"""The HTML page on the filter's work."""
