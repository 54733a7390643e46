"""What the front ends share: the verdict headers, the way from a message to its outcome, and work in a child."""
