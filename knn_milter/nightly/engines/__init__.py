"""Where the heavy steps of the night run: here, or on Spark."""
