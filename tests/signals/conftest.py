import time

import pytest
import uvloop

from knn_milter.config import Config
from knn_milter.config.dns import Dns
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from knn_milter.signals.health import TroubleLog
from knn_milter.signals.inquiry import Inquirer
from tests.servers.dns import Nsd, Rbldnsd, Relay
from tests.signals import world


@pytest.fixture(scope="package")
def servers():
    read_content(read_message(world.mail(text="http://shop.example/")))  # compiling would outlast the look-ups
    with Nsd(world.RECORDS, world.BROKEN) as nsd, Rbldnsd(world.LISTS) as lists:
        yield nsd, lists


@pytest.fixture
def dns(servers):
    with Relay(*servers) as relay:
        yield relay


@pytest.fixture
def inquire(dns):
    """Gives the signals of a message, or of the last of several. Further keywords are settings of `dns`."""

    def inquire(raws, ip, helo="mail.shop.example", sender="news@shop.example", to=("user@example.com",), **settings):
        async def main():
            inquirer = Inquirer(Config(dns=Dns(servers=(dns.address,), **settings)), TroubleLog().warn)
            for raw in raws if isinstance(raws, list) else [raws]:
                inquiry = inquirer.begin(envelope)
                inquiry.take_message(raw)
                report = await inquiry.finish(read_message(raw), envelope, time.monotonic())
            inquirer.resolver.close()
            return report.signals.found

        envelope = Envelope(ip, helo, sender, to)
        return uvloop.run(main())

    return inquire
