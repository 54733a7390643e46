"""The use cases that the console runs `apart`. Each imports only what it needs, so that a report is quick."""

from typing import TYPE_CHECKING

from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.policy import console_lists
from knn_milter.service import forget as forgetting
from knn_milter.service import learn
from knn_milter.service.lessons import Lesson
from knn_milter.store import message_in

if TYPE_CHECKING:
    from knn_milter.service.audit import Audited


def teach(config: Config, copy: bytes, spam: bool, owners: tuple[str, ...]) -> None:
    with open_store(config) as store:
        learn.teach(config, store, [Lesson(message_in(copy), spam, owners=owners)])


def forget(config: Config, ids: list[str] | None, selection: forgetting.Selection) -> tuple[int, str]:
    """How many examples lost a claim, and why the refit was refused if it was."""
    with open_store(config) as store:
        affected = [example.id for example in forgetting.affected(store, ids, selection)]
        examples, refusal = forgetting.forget(config, store, affected, selection)
    return len(examples), refusal


def roll_back(config: Config, generation: int) -> None:
    from knn_milter.service import maintain

    with open_store(config) as store:
        maintain.roll_back(config, store, generation)


def change_list(config: Config, listed: console_lists.Listed, is_added: bool) -> None:
    with open_store(config) as store, store.changing_lists():
        (console_lists.add if is_added else console_lists.remove)(config.state_dir, listed)


def audit(config: Config) -> list[Audited]:
    from knn_milter.service import audit, corpus, suspects

    with open_store(config, readonly=True) as store:
        return audit.audit(config, corpus.stored(store), suspects.set_aside(config, store))
