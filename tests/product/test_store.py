import functools
import os
import random
import resource
import subprocess
import time

import lmdb
import pytest

from knn_milter.config import Config
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.model.example import Claim, with_claim
from knn_milter.policy import Policy
from knn_milter.service.forget import Selection, forget
from knn_milter.service.learn import Tally, learn
from knn_milter.service.live import LiveModel
from knn_milter.service.scan import Scanner
from knn_milter.store import Store
from tests.samples import samples
from tests.site import letter


@pytest.mark.parametrize("seed", range(5))
def test_the_store_behaves_as_a_dictionary(tmp_path, seed):
    generator, expected = random.Random(seed), {}
    messages = [read_message(letter(number, "text")) for number in range(12)]
    with Store(tmp_path) as store:
        for step in range(150):
            message, spam = generator.choice(messages), generator.choice([True, False, None])
            if spam is None:
                assert len(store.revise([message.id], lambda example: ())) == (message.id in expected)
                expected.pop(message.id, None)
            else:
                revision = functools.partial(with_claim, new=Claim("a", spam, step, True))
                ((name, before, after),) = store.add([(message, revision)])
                assert (name, after[-1].spam) == (message.id, spam) and bool(before) == (name in expected)
                expected[message.id] = spam
            assert {example.id: example.spam for example in store.snapshot()[1]} == expected
            assert {name: example.spam for _, name, example, _ in store.changes(0, 999) if example} == expected
            assert store.counts() == (sum(expected.values()), len(expected) - sum(expected.values()))
            assert [each[:3] for each in store.reporters()] == [("a", *store.counts())] * bool(expected)
            assert (store.message(message.id) == message) == (message.id in expected)


def test_a_message_that_comes_twice_in_a_batch_keeps_its_first_copy_and_its_last_label(tmp_path):
    first, second = (read_message(b"X-Hop: %d\n%b" % (hop, letter(1, "text"))) for hop in (1, 2))
    with Store(tmp_path) as store:
        assert learn(Config(), store, [(first, True), (second, False)]) == Tally(added=1, flipped=1)
        assert store.message(first.id) == first != second
        assert store.counts() == (0, 1)


def test_a_reader_that_follows_agrees_with_one_that_starts_afresh(trained):
    generator, config = random.Random(0), trained.config
    messages = [read_message(raw) for raw in samples(True, 3) + samples(True, 3, seed=1) + samples(False, 3, seed=1)]

    def rulings(model):
        scanner = Scanner(config, Policy(config), model)
        return [scan.ruling for user in "ac" for scan in scanner.scan_all(messages, Envelope(recipients=(user,)))]

    with Store(trained.state) as store:
        live = LiveModel(config, store)
        for _ in range(30):
            message = generator.choice(messages)
            if generator.random() < 0.3:
                forget(config, store, [message.id], Selection())
            else:
                learn(config, store, [(message, generator.random() < 0.5)], generator.choice(["", "a", "b"]))
            earlier = live.model()
            before = rulings(earlier)
            live.refresh()
            assert rulings(live.model()) == rulings(LiveModel(config, store).model())
            assert rulings(earlier) == before  # a model that is in use never changes


def test_it_is_closed_to_other_users(site):
    subprocess.run(site.command("learn", "--spam", *site.files(samples(True, 1))), check=True, umask=0)
    assert [path for path in (site.state, *site.state.iterdir()) if path.stat().st_mode & 0o007] == []


def test_root_leaves_the_files_to_the_folders_owner(site, root):
    site.state.mkdir()
    os.chown(site.state, 4321, 4322)
    subprocess.run(site.command("learn", "--index", site.index(samples(True, 30), samples(False, 30))), umask=0o077)
    found = {(each.st_uid, each.st_gid, each.st_mode & 0o777) for each in map(os.stat, site.state.iterdir())}
    assert found == {(4321, 4322, 0o660)} and site.generation() == 1


@pytest.mark.parametrize("command", ["status", "maintain", "rollback"])
def test_a_newer_format_is_refused_untouched(trained, command):
    with lmdb.open(str(trained.state), max_dbs=8) as env, env.begin(env.open_db(b"meta"), write=True) as txn:
        txn.put(b"format", b"99")
    before = (trained.state / "data.mdb").read_bytes()
    done = trained.attempt(command)
    assert done.status == 2 and "format 99" in done.err and (trained.state / "data.mdb").read_bytes() == before


@pytest.mark.parametrize("damage", ["cut", "overwritten", "model"])
def test_damage_is_named(trained, damage):
    path = trained.state / "data.mdb"
    data = path.read_bytes()
    if damage == "model":
        with Store(trained.state) as store:
            at = data.index(store.model()[1][:2000]) + 5000
        path.write_bytes(data[:at] + bytes(100) + data[at + 100 :])
    else:
        path.write_bytes(data[: len(data) // 2] if damage == "cut" else bytes(9000) + data[9000:])
    done = subprocess.run(trained.command("check", *trained.files(samples(True, 1))), capture_output=True, text=True)
    assert done.returncode == 2 and "is damaged" in done.stderr


def test_a_full_disk_is_named_and_loses_nothing(trained):
    size = (trained.state / "data.mdb").stat().st_size
    done = subprocess.run(
        trained.command("learn", "--index", trained.index(samples(True, 1000, seed=1))),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)), capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 2 and str(trained.state) in done.stderr
    assert trained.counts() == (300, 300) and all(trained.flagged(samples(True, 5, seed=2)))


@pytest.mark.parametrize("command", ["learn", "maintain"])
def test_a_kill_at_any_point_leaves_the_examples_and_a_whole_model(trained, command):
    index = trained.index(samples(True, 1500, seed=1), samples(False, 1500, seed=1))
    words = ["learn", "--index", index] if command == "learn" else ["maintain"]
    acknowledged, finished, delay = 600, False, 0.1
    while not finished:
        with subprocess.Popen(trained.command(*words), stdout=subprocess.DEVNULL) as process:
            time.sleep(delay)
            finished, delay = process.poll() == 0, delay * 1.5
            process.kill()
        assert sum(trained.counts()) >= acknowledged and delay < 200
        assert not any(trained.flagged(samples(False, 5, seed=2))) and all(trained.flagged(samples(True, 5, seed=2)))
        trained.learn([letter("report", f"number {delay}")])
        acknowledged = sum(trained.counts())
