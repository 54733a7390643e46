"""What a sample of a site's examples shows: its errors when held out, and its doubtful labels."""

from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.model.classifiers import CLASSIFIERS
from knn_milter.service.audit import Audited, audit
from knn_milter.service.corpus import Corpus, suffice
from knn_milter.service.evaluate import Evaluation, evaluate
from knn_milter.service.protocols import blocks, folds

_PARTS = 5


class Trial(NamedTuple):
    size: int
    is_sample: bool  # only the newest were taken
    k: int
    evaluation: Evaluation | None  # None if they are too few
    doubtful: list[Audited] | None  # likewise


def try_out(config: Config, whole: Corpus, most: int) -> Trial:
    corpus = whole.newest(most)
    size, k = len(corpus.examples), config.model.k or CLASSIFIERS[config.model.classifier].default_k
    if not suffice(config, corpus.distinct(range(size))):
        return Trial(size, size < len(whole.examples), k, None, None)
    return Trial(size, size < len(whole.examples), k, _evaluated(config, corpus), audit(config, corpus))


def _evaluated(config: Config, corpus: Corpus) -> Evaluation | None:
    """In order of arrival, unless the oldest mail is too little or too one-sided to fit on."""
    for protocol, splits in (("blocks", blocks(len(corpus.examples), _PARTS)), ("folds", folds(corpus, _PARTS))):
        classes = {corpus.examples[at].spam for _, scored in splits for at in scored}
        if len(classes) == 2 and all(suffice(config, corpus.distinct(learned)) for learned, _ in splits):
            return evaluate(config, corpus, protocol, _PARTS)
    return None
