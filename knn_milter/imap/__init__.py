"""Learning from an IMAP account's inbox and Junk folder, and filing its new spam."""
