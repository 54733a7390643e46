"""From what a reader sees to features: rules, attributes, hashed tokens and likeness."""
