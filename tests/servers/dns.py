"""DNS on loopback: nsd with a test's records, rbldnsd with its block lists, and a relay in front that can be slow.

with Nsd([txt("example.org", "v=spf1 -all"), "mx.example.org. A 192.0.2.1"]) as dns:
    settings = {"dns": {"servers": [dns.address]}}
"""

import collections
import contextlib
import ipaddress
import select
import socket
import subprocess
import threading
import time

from tests.servers.packages import library_path, unpacked
from tests.servers.process import Server, free_port, wait_for

NSD_CONFIG = """\
server:
    ip-address: 127.0.0.1@{port}
    username: ""
    chroot: ""
    zonesdir: "{folder}"
    pidfile: ""
    zonelistfile: "{folder}/zone.list"
    xfrdfile: ""
    xfrdir: "{folder}"
    database: ""
    minimal-responses: yes
    rrl-ratelimit: 0
    rrl-whitelist-ratelimit: 0
remote-control:
    control-enable: no
zone:
    name: "."
    zonefile: "root.zone"
"""
ROOT = "$TTL 300\n. SOA ns.invalid. nobody.invalid. 1 3600 600 86400 300\n. NS ns.invalid.\n"
LONGEST_STRING = 255
QUESTION_AT = 12


def txt(name: str, text: str | bytes) -> str:
    """A TXT record of any length, as a line of a zone file."""
    data = text.encode() if isinstance(text, str) else text
    strings = (data[at : at + LONGEST_STRING] for at in range(0, len(data) or 1, LONGEST_STRING))
    return f"{name}. TXT " + " ".join('"' + "".join(f"\\{byte:03}" for byte in each) + '"' for each in strings)


def host(name: str, address: str) -> list[str]:
    """The records that lead from a name to its address, and back."""
    return [f"{name}. {'AAAA' if ':' in address else 'A'} {address}", pointer(address, name)]


def pointer(address: str, name: str) -> str:
    return f"{ipaddress.ip_address(address).reverse_pointer}. PTR {name}."


class Nsd(Server):
    """It serves the root, so whatever is not among `records` does not exist. Each is a line of a zone file.

    It fails for the zones in `broken`.
    """

    def __init__(self, records=(), broken=()) -> None:
        self.records, self.broken = list(records), broken

    def start(self) -> None:
        root = unpacked("dns")
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        zone = self.write("root.zone", ROOT + "".join(f"{record}\n" for record in self.records))
        environment = {"LD_LIBRARY_PATH": library_path(root)}
        checked = subprocess.run([root / "usr/sbin/nsd-checkzone", ".", zone], env=environment, capture_output=True)
        assert checked.returncode == 0, checked.stdout + checked.stderr
        broken = "".join(f'zone:\n    name: "{name}"\n    zonefile: "missing"\n' for name in self.broken)
        config = self.write("nsd.conf", NSD_CONFIG.format(port=self.port, folder=self.folder) + broken)
        self.spawn([root / "usr/sbin/nsd", "-d", "-c", config], self.port, env=environment)
        wait_for(lambda: "nsd started" in self.log(), "nsd to read its zone")


class Rbldnsd(Server):
    """`zones` maps `zone:type` to the lines of its data, such as {"bl.example:ip4set": ["192.0.2.1"]}."""

    def __init__(self, zones: dict[str, list[str]]) -> None:
        self.zones = zones

    def start(self) -> None:
        root = unpacked("dns")
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        sets = [
            f"{zone}:{self.write(f'{number}.data', ''.join(f'{line}{chr(10)}' for line in lines))}"
            for number, (zone, lines) in enumerate(self.zones.items())
        ]
        user = ["-u", "nobody"] if self.folder.stat().st_uid == 0 else []
        with open(self.log_file, "ab") as log:
            self.process = subprocess.Popen(
                [root / "usr/sbin/rbldnsd", "-n", *user, "-b", f"127.0.0.1/{self.port}", *sets],
                env={"LD_LIBRARY_PATH": library_path(root)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(lambda: " started " in self.log() or self.process.poll() is not None, "rbldnsd to start")
        assert self.process.poll() is None


class Relay:
    """Passes each question over UDP to `nsd`, or to `lists` if it is for one of their zones, and notes it in `asked`.

    Each answer comes `delay` seconds late. With `delay` at None, none comes. It may be changed at any time.
    """

    def __init__(self, nsd: Nsd, lists: Rbldnsd | None = None, delay: float | None = 0.0) -> None:
        self.delay, self.asked = delay, []
        self._nsd, self._lists = nsd, lists
        self._zones = tuple(f".{zone.partition(':')[0]}" for zone in lists.zones) if lists else ()

    def __enter__(self):
        self._front, self._back = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        self._front.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._front.bind(("127.0.0.1", 0))
        self._back.bind(("127.0.0.1", 0))
        self._back.settimeout(1)
        self.address = f"127.0.0.1:{self._front.getsockname()[1]}"
        self._is_running = True
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_running = False
        self._thread.join()
        self._front.close()
        self._back.close()

    def _run(self) -> None:
        held = collections.deque()  # (when it is due, the answer, who asked)
        while self._is_running:
            wait = min(0.05, max(0.0, held[0][0] - time.monotonic())) if held else 0.05
            if select.select([self._front], [], [], wait)[0]:
                question, client = self._front.recvfrom(65535)
                self.asked.append(name := _name_in(question))
                if (delay := self.delay) is not None:
                    with contextlib.suppress(TimeoutError):
                        held.append((time.monotonic() + delay, self._answer(question, name), client))
            while held and held[0][0] <= time.monotonic():
                self._front.sendto(*held.popleft()[1:])

    def _answer(self, question: bytes, name: str) -> bytes:
        server = self._lists if name.endswith(self._zones) else self._nsd
        self._back.sendto(question, ("127.0.0.1", server.port))
        while (answer := self._back.recv(65535))[:2] != question[:2]:  # left over from one that took too long
            pass
        return answer


def _name_in(question: bytes) -> str:
    labels, at = [], QUESTION_AT
    while length := question[at]:
        labels.append(question[at + 1 : at + 1 + length].decode("latin-1"))
        at += 1 + length
    return ".".join(labels).lower()
