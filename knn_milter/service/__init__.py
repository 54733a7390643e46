"""The use cases, each written once. Every front end calls these."""
