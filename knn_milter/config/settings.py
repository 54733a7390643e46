"""The top level of the settings file."""

from dataclasses import dataclass
from pathlib import Path

from knn_milter.config.authentication import Authentication
from knn_milter.config.dns import Dns
from knn_milter.config.history import History, Web
from knn_milter.config.imap import Imap
from knn_milter.config.learning import Engine, Model, Nightly, Rules
from knn_milter.config.meaning import Meaning
from knn_milter.config.recent import Recent
from knn_milter.config.schema import setting
from knn_milter.config.serving import Serving
from knn_milter.config.site import Site


@dataclass(frozen=True)
class Config(Serving):
    state_dir: Path = setting(Path("/var/lib/knn-milter"), "The folder that holds the examples and the models.")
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
