"""Apache Spark, in batch and with Structured Streaming."""
