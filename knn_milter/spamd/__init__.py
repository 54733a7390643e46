"""SpamAssassin's spamd protocol, for spamc, Exim and their like."""
