"""The cost of checking senders: CPU beside Rspamd with the same checks, and delay when DNS is slow. Run it as root.

Each message of the corpus is given a sender, a client and a DKIM signature. One nsd answers both filters.
"""

import argparse
import ipaddress
import random
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import Rspamd, go_offline
from benchmarks.speed_mail import sites
from benchmarks.speed_measure import figure, print_table, say
from benchmarks.speed_milter import Side, processes, race
from tests.authentication.mail import key_record, sign
from tests.servers.client import Client, Headers, split
from tests.servers.dns import Nsd, Relay, host, txt
from tests.servers.serve import Serve

_FIRST_CLIENT = ipaddress.IPv4Address("198.18.0.1")  # RFC 2544
_KEYS, _MAILERS, _REGULARS, _WARM_UP = 20, 10, 100, 100
_LATE_SECONDS, _SESSIONS, _BUSY = 0.5, 200, 8
_REPLACED = re.compile(rb"from|dkim-signature|arc-.*|authentication-results|return-path", re.IGNORECASE)
_LISTS = {"client_lists": ["clients.example"], "link_lists": ["links.example"]}
_RSPAMD_LISTS = """rbls {
  clients { rbl = "clients.example"; checks = ["from"]; symbol = "CLIENT_LISTED"; }
  links { rbl = "links.example"; checks = ["urls"]; symbol = "LINK_LISTED"; ignore_defaults = true; }
}"""


class Sent(NamedTuple):
    number: int  # of its sender
    headers: Headers
    body: bytes


def _domain(number: int) -> str:
    return f"sender{number}.example"


def _selector(number: int) -> str:
    return f"key{number % _KEYS}"


def _records(senders: int) -> Iterator[str]:
    """Each sender's SPF names a large mailer, whose record has 20 networks, and then the sender's own MX."""
    yield from ("example.com. MX 10 mx.example.com.", "mx.example.com. A 192.0.2.25")
    yield from ("2.0.0.127.clients.example. A 127.0.0.2", "test.links.example. A 127.0.0.2")
    for mailer in range(_MAILERS):
        networks = " ".join(f"ip4:198.19.{mailer * 20 + each}.0/24" for each in range(20))
        yield txt(f"spf.mailer{mailer}.example", f"v=spf1 {networks} ~all")
    for number in range(senders):
        domain = _domain(number)
        yield from host(f"mail.{domain}", str(_FIRST_CLIENT + number))
        yield f"{domain}. MX 10 mail.{domain}."
        yield txt(domain, f"v=spf1 include:spf.mailer{number % _MAILERS}.example mx -all")
        yield txt(f"_dmarc.{domain}", f"v=DMARC1; p=reject; rua=mailto:reports@{domain}")
        # The note makes each record unlike the others, as each sender's key would be.
        yield txt(f"{_selector(number)}._domainkey.{domain}", key_record(_selector(number), f"n={domain}; "))


def _signed(raw: bytes, number: int) -> Sent:
    headers, body = split(raw)
    kept = [(name, value) for name, value in headers if not _REPLACED.fullmatch(name)]
    head = b"".join(b"%b:%b\n" % field for field in [(b"From", f" desk@{_domain(number)}".encode()), *kept])
    whole = head.replace(b"\n", b"\r\n") + b"\r\n" + body
    return Sent(number, *split(sign(whole, _domain(number), _selector(number))))


def _side(server: Serve | Rspamd, passes: list[bool] | None = None) -> Side:
    def send(sent: Sent) -> None:
        domain = _domain(sent.number)
        with Client(server.socket, str(_FIRST_CLIENT + sent.number), f"mail.{domain}") as client:
            reply = client.play(sent.headers, sent.body, sender=f"desk@{domain}")
        if passes is not None:
            results = reply.added.get("Authentication-Results", "")
            passes.append(all(f"{method}=pass" in results for method in ("dkim", "spf", "dmarc")))

    return Side(send, processes(server))


def _rspamd(dns: Nsd) -> Rspamd:
    """It looks up no reverse names, since it takes the mail server's."""
    return Rspamd(
        modules=("spf", "dkim", "dmarc", "arc", "rbl"),
        settings={
            "local.d/options.inc": 'filters = "chartable,dkim,regexp"; disable_monitoring = true; '
            f'dns {{ nameserver = ["{dns.address}"]; }}',
            "modules.d/rbl.conf": f"rbl {{ {_RSPAMD_LISTS} }}",
            "local.d/milter_headers.conf": 'use = ["authentication-results"];',
        },
    )


def _share_passing(server: Serve | Rspamd, mail: Sequence[Sent]) -> str:
    passes: list[bool] = []
    for sent in mail:
        _side(server, passes).send(sent)
    return f"{sum(passes)} of {len(passes)}"


def _with_slow_dns(state_dir: Path, nsd: Nsd, mail: Sequence[Sent]) -> str:
    def timed(sent: Sent) -> float:
        started = time.monotonic()
        send(sent)
        return time.monotonic() - started

    passes: list[bool] = []
    with Relay(nsd, delay=_LATE_SECONDS) as slow:
        settings = {"state_dir": str(state_dir), "dns": {"servers": [slow.address], **_LISTS}}
        with Serve(settings) as ours, ThreadPoolExecutor(_SESSIONS) as pool:
            send = _side(ours, passes).send
            seconds = list(pool.map(timed, mail))
    median, p99 = statistics.median(seconds), statistics.quantiles(seconds, n=100, method="inclusive")[98]
    return (
        f"With each answer {_LATE_SECONDS} s late and {_SESSIONS} sessions at once, from new senders: median "
        f"{median:.2f} s, p99 {p99:.2f} s. DKIM, SPF and DMARC passed for {sum(passes)} of {len(passes)}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path, metavar="INDEX", help="lines of `spam|ham PATH`, with both kinds")
    parser.add_argument("--learn", type=int, default=4000, metavar="N", help="messages to learn first (%(default)s)")
    parser.add_argument("--messages", type=int, default=2000, metavar="N", help="to sign and send (%(default)s)")
    args = parser.parse_args()
    if not (found := sites([args.index], args.learn)):
        parser.error("the index must have both spam and ham")
    go_offline()
    learned, raws = found[0].learned, found[0].workloads[0].messages(args.messages)
    say("signing")
    generator, senders = random.Random(0), _REGULARS + args.messages
    regular = [_signed(raw, generator.randrange(_REGULARS)) for raw in raws]
    new = [_signed(raw, _REGULARS + number) for number, raw in enumerate(raws)]
    spam, ham = ([path.read_bytes() for path, is_spam in learned if is_spam == wanted] for wanted in (True, False))
    rows = []
    with (
        Nsd(_records(senders)) as nsd,
        Serve({"dns": {"servers": [nsd.address], **_LISTS}}, spam=spam, ham=ham) as ours,
        _rspamd(nsd) as peer,
    ):
        peer.learn(learned)
        for name, mail, connections in (
            (f"{_REGULARS} that recur", regular, 1),
            (f"{_REGULARS} that recur", regular, _BUSY),
            ("each one new", new[::2], 1),
            ("each one new", new[1::2], _BUSY),
        ):
            mine, theirs = race([_side(ours), _side(peer)], mail, connections, warm_up=regular[:_WARM_UP])
            passing = [_share_passing(server, mail[-_WARM_UP:]) for server in (ours, peer)]
            ratio = f"{mine.cpu_ms / theirs.cpu_ms:.2f}"
            rows.append([name, str(connections), figure(mine.cpu_ms), figure(theirs.cpu_ms), ratio, ", ".join(passing)])
        print(subprocess.run(["rspamd", "--version"], capture_output=True, text=True).stdout.splitlines()[0])
        heads = ["senders", "connections", "our CPU, ms", "Rspamd's", "ratio", "DKIM, SPF and DMARC pass, for each"]
        print_table(heads, rows)
        print(_with_slow_dns(ours.state_dir, nsd, new))


if __name__ == "__main__":
    main()
