"""Private mail servers for tests, benchmarks and the demo. Each is a context manager.

They listen on free loopback ports, keep their files in a temporary folder, and have no way to send mail on.
Postfix, Sendmail and Dovecot must be started by root. `python -m tests.servers.packages` fetches them.
"""
