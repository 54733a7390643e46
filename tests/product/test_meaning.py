"""The neighbours by meaning, with the real encoder."""

import shutil
import subprocess
import sys

import huggingface_hub
import pytest

from knn_milter.extract import encoder
from knn_milter.extract.encoder_files import MODEL, TOKENIZER, find_encoder
from knn_milter.store import Store
from tests.samples import samples
from tests.servers.postfix import Postfix
from tests.servers.process import wait_for
from tests.servers.serve import Serve
from tests.site import ENCODER, Site, letter

ON = {"model": str(ENCODER)}
LURE = letter("Piano", "I am giving away my late husband's grand piano to a music lover. You only pay for the movers.")
REWORDED = letter(
    "Free instrument",
    "A widow would like to donate her baby grand piano to someone who loves music, if they cover its delivery.",
    "other@faraway.example",
)
UNRELATED = letter("Bicycle shed", "The lock of the bicycle shed was changed, and keys can be had at the front desk.")
USER, COLLEAGUE = "sales@example.com", "desk@example.com"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("meaning"), meaning=ON).train(100, 100).state


@pytest.fixture
def site(tmp_path, fitted):
    site = Site(tmp_path, meaning=ON)
    shutil.copytree(fitted, site.state)
    return site


@pytest.fixture
def encoded(monkeypatch):
    """The texts that are encoded from now on, all in this process."""
    texts, encode = [], encoder._encoded.__wrapped__
    monkeypatch.setattr(encoder, "_encoded", lambda files, text: texts.append(text) or encode(files, text))
    monkeypatch.setattr("knn_milter.parallel.cores", lambda: 1)
    return texts


def score(site, raw, user=COLLEAGUE):
    return site.check([raw], "--user", user)[0]["score"]


def explained(site, raw):
    return site.json("explain", *site.files([raw]))


def test_unseen_spam_is_like_spam_of_other_words(site):
    spam = letter("Enquiry", "A deceased customer left millions unclaimed at our bank, and you could pose as the heir.")
    ham = letter("Thursday", "Could we move the design review to the afternoon? I will bring the revised slides along.")
    for raw, label, sign in ((spam, "spam", 1), (ham, "ham", -1)):
        site.configure(meaning=ON, model={"theta": max(explained(site, raw)["vote"], 0.01)})  # so that it is doubtful
        grounds = explained(site, raw)
        assert grounds["by_meaning"][0]["label"] == label
        assert sum(share["points"] for share in grounds["shares"]) == pytest.approx(grounds["score"], abs=1e-4)
        assert [sign * share["points"] > 0 for share in grounds["shares"] if share["name"] == "meaning"] == [True]


def test_only_doubtful_mail_is_encoded(site, encoded):
    assert site.flagged(samples(True, 30, seed=1) + samples(False, 30, seed=1)) == [True] * 30 + [False] * 30
    assert len(encoded) < 6
    site.learn([LURE], [], "--user", USER)
    site.check([REWORDED])
    assert "widow" in encoded[-1]


def test_a_verdict_does_not_depend_on_the_batch(site):
    alone = site.check([REWORDED])[0]["score"]
    encoder._encoded.cache_clear()
    assert site.check([LURE, UNRELATED, REWORDED, *samples(True, 5, seed=2)])[2]["score"] == alone


@pytest.mark.parametrize("reporter", [(), ("--user", USER)])
def test_a_reworded_lure_follows_a_report_at_once_and_after_the_night(site, reporter):
    assert site.flagged([LURE, REWORDED, UNRELATED]) == [False] * 3
    site.learn([LURE], [], *reporter)
    assert site.flagged([REWORDED, UNRELATED], "--user", COLLEAGUE) == [True, False]
    assert explained(site, REWORDED)["by_meaning"][0]["subject"] == "Piano"
    site.run("maintain")
    assert site.flagged([REWORDED, UNRELATED], "--user", COLLEAGUE) == [True, False]


ONLY_ALIKE_TO_THE_ENCODER = {
    "Greek": (
        ("Γεμάτο γραμματοκιβώτιο", "Επιβεβαιώστε αμέσως τον κωδικό σας, αλλιώς ο λογαριασμός σας θα κλείσει απόψε."),
        ("Συνάντηση την Πέμπτη", "Γεια σε όλους, η συνάντηση μεταφέρεται στη μικρή αίθουσα του δεύτερου ορόφου."),
    ),
    "Polish": (
        ("Skrzynka jest pełna", "Potwierdź natychmiast swoje hasło, inaczej konto zostanie zamknięte w ciągu doby."),
        ("Zdjęcia z wakacji", "Kochana ciociu, oto zdjęcia znad jeziora, dzieci świetnie się bawiły przez cały dzień."),
    ),
    "few words": (("Invoice", "Please see attached."), ("Invoices", "See the attached, please.")),
}


@pytest.mark.parametrize("kind", ONLY_ALIKE_TO_THE_ENCODER)
def test_a_report_does_not_pull_mail_that_the_encoder_cannot_tell_from_it(site, kind):
    spam, ham = ONLY_ALIKE_TO_THE_ENCODER[kind]
    site.learn([letter(*spam)], [], "--user", USER)
    (verdict,) = site.check([letter(*ham, "other@faraway.example")], "--user", COLLEAGUE)
    assert verdict["verdict"] != "spam"


def test_a_forgotten_report_pulls_no_more_and_leaves_no_vector(site):
    before = score(site, REWORDED)
    site.learn([LURE, UNRELATED], [], "--user", USER)
    ids, tag = [verdict["id"] for verdict in site.check([LURE, UNRELATED])], find_encoder(site.config.meaning).tag
    with Store(site.state) as store:
        assert len(store.vectors(tag, ids)) == 2
    site.run("forget", "--user", USER)
    assert score(site, REWORDED) == before
    with Store(site.state) as store:
        assert not store.vectors(tag, ids)


def test_a_user_who_is_set_aside_pulls_only_their_own_mail(site):
    site.learn([LURE, *samples(False, 20, seed=3)], [], "--user", USER)
    assert score(site, REWORDED) < 5 <= score(site, REWORDED, USER)


def test_a_report_does_not_pull_what_is_as_near_to_stored_ham(site):
    ham = letter("Piano", "My aunt would like to give her baby grand piano to someone who loves music. Any takers?")
    site.learn([], [ham] + samples(False, 201, seed=4))
    site.run("maintain")
    site.learn([LURE], [], "--user", USER)
    assert not site.flagged([ham.replace(b"aunt", b"uncle")], "--user", COLLEAGUE)[0]


def test_a_reported_phish_does_not_take_along_the_real_thing_in_other_words(site):
    phish, real = LURE + b"See https://lure.test/a\n", REWORDED + b"See {}\n"
    site.learn([phish], [], "--user", USER)
    mail = [real.replace(b"{}", link) for link in (b"https://other-lure.test/", b"https://faraway.example/")]
    assert site.flagged(mail, "--user", COLLEAGUE) == [True, False]


def test_an_example_is_encoded_once_and_a_night_encodes_a_bounded_number(site, encoded):
    site.configure(meaning=ON | {"most_encoded": 100})
    site.run("maintain")
    assert not encoded
    site.learn([LURE])
    assert not encoded  # a piped `learn` loads no encoder
    site.configure(meaning={"enabled": False})
    site.learn(samples(True, 80, seed=5), samples(False, 80, seed=5))
    site.configure(meaning=ON | {"most_encoded": 100})
    site.run("maintain", "--dry-run")
    encoded.clear()
    for total in (100, 161, 161):
        site.run("maintain")
        assert len(encoded) == total


def test_without_the_encoder_it_judges_by_the_words_and_says_so(site, tmp_path):
    assert site.json("status")["meaning"]["state"] == "on"
    site.configure(meaning={"enabled": False})
    by_words = score(site, LURE)
    site.configure(meaning={"model": "encoder"})
    assert score(site, LURE) == by_words and "fetch-model" in site.run("status")
    site.run("maintain")
    shutil.copytree(ENCODER, tmp_path / "encoder")
    assert site.json("status")["meaning"]["state"] == "waiting"
    site.learn([LURE])
    site.run("maintain")
    assert explained(site, REWORDED)["by_meaning"]
    with (tmp_path / "encoder" / TOKENIZER).open("a") as file:
        file.write("\n")  # another encoder's vectors are not comparable
    assert site.json("status")["meaning"]["state"] == "waiting" and not explained(site, REWORDED)["by_meaning"]


def test_the_service_follows_a_report_by_meaning_and_outlives_a_damaged_encoder(site, tmp_path):
    folder = shutil.copytree(ENCODER, tmp_path / "encoder")
    settings = {"state_dir": str(site.state), "meaning": {"model": str(folder)}}
    with Serve(settings) as milter, Postfix(milter.socket) as postfix:
        assert b"X-Spam-Flag" not in postfix.deliver(REWORDED)
        milter.run("learn", "--spam", "--user", USER, "-", input=LURE)
        wait_for(lambda: b"X-Spam-Flag: YES" in postfix.deliver(REWORDED), "the report")
    (folder / MODEL).write_bytes(b"damaged")
    with Serve(settings) as milter, Postfix(milter.socket) as postfix:
        assert b"X-Spam-Flag: YES" in postfix.deliver(samples(True, 1, seed=1)[0])
        assert "fetch-model" in milter.log()


def test_the_runtime_keeps_no_telemetry(tmp_path):
    program = """if True:
        import pathlib, sys
        from knn_milter.extract.encoder import Encoder, EncoderFiles
        Encoder(EncoderFiles(pathlib.Path(sys.argv[1]), ""))
    """
    subprocess.run([sys.executable, "-c", program, ENCODER], env={"HOME": str(tmp_path)}, check=True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_fetching_checks_what_it_gets(site, tmp_path, monkeypatch):
    folder = shutil.copytree(ENCODER, tmp_path / "encoder")
    assert "already" in site.run("fetch-model", folder)
    (folder / MODEL).write_bytes(b"damaged")

    def hub_gives(path):
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_download", lambda *_, local_dir, **__: shutil.copy(path, local_dir)
        )

    hub_gives(ENCODER / TOKENIZER)
    assert "SHA-256" in site.attempt("fetch-model", folder).err
    assert sorted(path.name for path in folder.iterdir()) == [MODEL, TOKENIZER]
    hub_gives(ENCODER / MODEL)
    site.run("fetch-model", folder)
    assert (folder / MODEL).read_bytes() == (ENCODER / MODEL).read_bytes()
