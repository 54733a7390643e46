"""Learning from what users do in their mail clients, as the Sieve script in etc/dovecot/ reports it."""
