"""Encode new reports once, so that each reader of the store need not."""

from knn_milter.config import Config
from knn_milter.extract.encoder_files import find_encoder
from knn_milter.store import Store

_WORTH_LOADING = 20  # reports. Loading the encoder takes longer than a whole piped `learn` may.


def encode_new_reports(config: Config, store: Store, is_single: bool) -> None:
    encoder, fitted = find_encoder(config.meaning), store.summary().meaning
    if not (encoder and fitted and fitted.encoder == encoder.tag):
        return
    reported = [example.id for example in store.changed_since(store.head().checkpoint) if example.is_reported]
    waiting = len(reported) - len(store.vectors(encoder.tag, reported))
    if waiting >= (_WORTH_LOADING if is_single else 1):
        from knn_milter.nightly.encoding import vectors_of
        from knn_milter.nightly.engines.choice import LOCAL

        vectors_of(reported, config.meaning.most_encoded, encoder, store, store.copies, LOCAL)
