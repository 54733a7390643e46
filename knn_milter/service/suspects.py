"""Which users are set aside just now."""

from knn_milter.config import Config
from knn_milter.model.example import user_key
from knn_milter.model.reporters import MOST_STRIKES
from knn_milter.service.learn import may_have_new_suspects
from knn_milter.store import Store


def set_aside(config: Config, store: Store) -> set[str]:
    """The model is loaded only if the latest reports could have changed the answer."""
    strikes = store.strikes()
    if may_have_new_suspects(store):
        from knn_milter.service.live import LiveModel

        strikes = LiveModel(config, store).model().reports.strikes()
    suspects = {key for key, points in strikes.items() if points >= MOST_STRIKES}
    return {reporter.user for reporter in store.reporters() if user_key(reporter.user) in suspects}
