"""Where the heavy steps of the night run: here, on Spark, or on Hadoop."""
