"""DKIM signatures (RFC 6376, 8301 and 8463), verified as a message streams by. ARC's have the same form."""
