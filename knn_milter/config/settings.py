"""The top level of the settings file."""

from dataclasses import dataclass
from pathlib import Path

from knn_milter.config.authentication import Authentication
from knn_milter.config.cluster import Cluster
from knn_milter.config.dns import Dns
from knn_milter.config.entries import parse_socket
from knn_milter.config.history import History, Web
from knn_milter.config.imap import Imap
from knn_milter.config.learning import Engine, Model, Nightly, Rules
from knn_milter.config.meaning import Meaning
from knn_milter.config.recent import Recent
from knn_milter.config.schema import Invalid, setting
from knn_milter.config.serving import Serving
from knn_milter.config.site import Site
from knn_milter.config.spamd import Spamd


@dataclass(frozen=True)
class Config(Serving):
    state_dir: Path = setting(Path("/var/lib/knn-milter"), "The folder that holds the examples and the models.")
    spamd: Spamd = setting(Spamd(), "SpamAssassin's protocol, for spamc and Exim. The milter's workers serve it.")
    dns: Dns = setting(Dns(), "What is looked up about a sender.")
    authentication: Authentication = setting(Authentication(), "Our own DKIM, ARC and DMARC checks.")
    site: Site = setting(Site(), "Who you are. A stranger who poses as you is strong evidence of fraud.")
    rules: Rules = setting(Rules(), "Which rules run.")
    recent: Recent = setting(Recent(), "What is remembered of passing mail.")
    history: History = setting(History(), "The record of verdicts that `history` and the console search.")
    web: Web = setting(Web(), "The console. `knn-milter password` sets its password.")
    model: Model = setting(Model(), "The classifier.")
    meaning: Meaning = setting(Meaning(), "The neighbours by meaning.")
    engine: Engine = setting(Engine(), "The search for neighbours.")
    nightly: Nightly = setting(Nightly(), "The `maintain` command.")
    imap: Imap = setting(Imap(), "The `imap` command.")
    cluster: Cluster = setting(Cluster(), "Several servers that share what they learn, through PostgreSQL.")

    def __post_init__(self) -> None:
        super().__post_init__()
        others = [parse_socket(address) for address in (self.milter.socket, self.web.socket) if address]
        if self.spamd.socket and parse_socket(self.spamd.socket) in others:
            raise Invalid("spamd", "its socket is also that of the milter or the console; choose another")
