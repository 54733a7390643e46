"""What the supervisor checks and loads before it forks, so that the workers share it."""

from knn_milter.config import Config
from knn_milter.daemon.scanning import Setup
from knn_milter.signals import authenticator
from knn_milter.signals.resolver import server_addresses


def load_setup(config: Config) -> Setup:
    if config.dns.enabled:
        server_addresses(config.dns.servers)
    authenticator.warm_up()  # also with DNS off, so that turning it on compiles nothing
    return Setup.load(config)
