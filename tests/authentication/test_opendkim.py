import asyncio

from knn_milter.config.authentication import Authentication
from knn_milter.config.dns import Dns
from knn_milter.signals.authenticator import Authenticator
from knn_milter.signals.resolver import Resolver
from tests.authentication.mail import SIGNERS


def test_a_saved_copy_verifies(signed, dns):
    async def verify():
        authenticator, resolver = Authenticator(Authentication()), Resolver(Dns(servers=(dns.address,)))
        authenticator.take_message(signed)
        try:
            return await authenticator.finish(resolver.txt, None)
        finally:
            resolver.close()

    findings = asyncio.run(verify())
    assert set(findings.verified) == set(SIGNERS), findings.dkim
    assert findings.found == {"DKIM_PASS", "DMARC_PASS", "FROM_VERIFIED"}
