"""The front end for mail servers: it speaks the milter protocol, has each message scanned, and answers."""
