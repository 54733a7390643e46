"""What is known of a sender, apart from what their message says."""
