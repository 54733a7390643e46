"""precompile.py PROGRAM: run each command on made-up mail, so that none has to compile when it is first used."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from knn_milter.model import meaning

MESSAGES = 600  # enough for the nightly job to prune, condense and compare
PLAIN = "Content-Type: text/plain; charset=utf-8\n\n{text} caf\u00e9 https://example.org/{number}\n"
HTML = 'Content-Type: text/html; charset=utf-8\n\n<p>{text} &amp; \u00e9 <a href="https://example.net/">go</a></p>\n'


def write_mail(folder: Path) -> Path:
    """Returns its index. The two classes share most of their words, so that some messages are hard."""
    generator, lines = random.Random(0), []
    for number in range(MESSAGES):
        label, first_word = generator.choice([("ham", 0), ("spam", 40)])
        words = ["".join(chr(ord("a") + int(digit)) for digit in str(1000 + first_word + n)) for n in range(200)]
        text = " ".join(generator.choices(words, k=40))
        head = f"From: sender{number}@example.org\nTo: user@example.com\nSubject: {text[:30]}\n"
        body = generator.choice([PLAIN, HTML]).format(text=text, number=number)
        (folder / f"{number}.eml").write_bytes((head + body).encode())
        lines.append(f"{label} {number}.eml\n")
    index = folder / "index"
    index.write_text("".join(lines))
    return index


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        index, message, config = write_mail(folder), folder / "0.eml", folder / "config.yaml"
        config.write_text("state_dir: state\nengine: {backend: cpu}\nmeaning: {enabled: false}\n")
        for words in (
            ["learn", "--index", index],
            ["maintain"],
            ["learn", "--spam", message],
            ["learn", "--ham", message],
            ["serve", "--prepare"],
            ["check", message, folder / "1.eml"],
            ["explain", message],
            ["audit"],
            ["evaluate"],
        ):
            done = subprocess.run([program, "-c", config, *words], capture_output=True, text=True)
            if done.returncode not in (0, 1):  # 1 is the verdict spam
                sys.exit(f"`knn-milter {words[0]}` does not work:\n{done.stderr}")
    meaning.warm_up()  # the commands ran without the encoder, which may be fetched later


if __name__ == "__main__":
    main(sys.argv[1])
