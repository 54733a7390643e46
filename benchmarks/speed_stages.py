"""The CPU that each inline stage takes, in one process and without the milter protocol.

Each stage runs over all the mail before the next, which keeps it in the processor's caches. So the stages can add up
to less than the last row, which takes one message at a time through all of them, as the milter does.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.speed_mail import Workload
from benchmarks.speed_measure import Row
from knn_milter.config import Config
from knn_milter.extract.features import Extractor
from knn_milter.extract.rules import RuleSet
from knn_milter.front.headers import for_verdict
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from knn_milter.service.scan import Scanner
from knn_milter.store import Store


def microseconds(step: Callable[[Any], object], inputs: Sequence[Any], passes: int = 3) -> float:
    """Microseconds a message, in the best pass."""

    def one_pass() -> float:
        started = time.thread_time()
        for each in inputs:
            step(each)
        return time.thread_time() - started

    return 1e6 * min(one_pass() for _ in range(passes)) / len(inputs)


def stages(state_dir: Path, workload: Workload, count: int) -> Iterator[Row]:
    config = Config(state_dir=state_dir)
    with Store(state_dir, readonly=True) as store:
        scanner = Scanner.of_store(config, store)
    recipe, envelope = scanner.model.generation.recipe(config), Envelope()
    extractor = Extractor(recipe)
    mail = workload.messages(count)
    messages = [read_message(raw) for raw in mail]
    scans = scanner.scan_all(messages, envelope)
    verdicts = [scan.ruling.verdict for scan in scans]

    text = microseconds(read_content, messages)
    rules = microseconds(RuleSet(recipe.rules, recipe.retired).match, [each.content for each in scans])
    extraction = microseconds(lambda message: next(extractor.extract([message])), messages)
    weighing = microseconds(lambda message: scanner.model.weigh(extractor.extract([message])), messages)

    def whole(raw: bytes) -> object:
        return for_verdict(scanner.scan(read_message(raw), envelope).ruling.verdict, False)

    costs = {
        "split into headers and parts": microseconds(read_message, mail),
        "visible text": text,
        "rules": rules,
        "attributes and hashed features": extraction - text - rules,
        "vector, neighbours, vote and worst stretch": weighing - extraction,
        "verdict and policy": microseconds(lambda message: scanner.scan(message, envelope), messages) - weighing,
        "verdict headers": microseconds(lambda verdict: for_verdict(verdict, False), verdicts),
        "all of them": microseconds(whole, mail),
    }
    for stage, cost in costs.items():
        yield Row(stage, workload.name, cost)
