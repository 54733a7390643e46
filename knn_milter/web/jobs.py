"""The use cases that the console runs `apart`. Each imports only what it needs, so that a report is quick."""

from typing import TYPE_CHECKING

from knn_milter.config import Config
from knn_milter.service import forget as forgetting
from knn_milter.service import learn
from knn_milter.service.lessons import Lesson
from knn_milter.store import Store, message_in

if TYPE_CHECKING:
    from knn_milter.service.audit import Audited


def teach(config: Config, copy: bytes, spam: bool, owners: tuple[str, ...]) -> None:
    with Store(config.state_dir) as store:
        learn.teach(config, store, [Lesson(message_in(copy), spam, owners=owners)])


def forget(config: Config, ids: list[str] | None, selection: forgetting.Selection) -> tuple[int, str]:
    """How many examples lost a claim, and why the refit was refused if it was."""
    with Store(config.state_dir) as store:
        affected = [example.id for example in forgetting.affected(store, ids, selection)]
        examples, refusal = forgetting.forget(config, store, affected, selection)
    return len(examples), refusal


def roll_back(config: Config, generation: int) -> None:
    from knn_milter.service import maintain

    with Store(config.state_dir) as store:
        maintain.roll_back(config, store, generation)


def audit(config: Config) -> list["Audited"]:
    from knn_milter.service import audit, corpus, suspects

    with Store(config.state_dir, readonly=True) as store:
        return audit.audit(config, corpus.stored(store), suspects.set_aside(config, store))
