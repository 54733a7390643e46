from collections import Counter

import pytest

from knn_milter.store.traffic import FILE, HOUR, KEPT_HOURS, Bucket, add_traffic, read_traffic, score_bucket


def test_counts_add_up_and_old_hours_go(tmp_path):
    first, last = Bucket(HOUR, "spam", 7), Bucket(HOUR * (KEPT_HOURS + 1), "ham", -3)
    for _ in range(2):
        add_traffic(tmp_path, Counter({first: 2}))
    assert read_traffic(tmp_path) == {first: 4}
    add_traffic(tmp_path, Counter({last: 1}))
    assert read_traffic(tmp_path) == {last: 1}
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [(FILE, 0o660)]


@pytest.mark.parametrize("content", [b"", b"[[3600,", b"\xff", b"7", b"[[1]]"])
def test_a_damaged_file_holds_nothing(tmp_path, content):
    (tmp_path / FILE).write_bytes(content)
    assert not read_traffic(tmp_path)


def test_buckets_round_down_and_end():
    assert [score_bucket(score) for score in (4.99, 5, -0.1, 1e9, -1e9)] == [4, 5, -1, 30, -30]
