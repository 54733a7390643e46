"""Who is logged in. Logins live in memory, so they end with the console's process."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from werkzeug.security import check_password_hash

from knn_milter.store.password import password_hash

_IDLE_SECONDS, _LIFE_SECONDS = 2 * 3600, 12 * 3600
_FREE_GUESSES = 3
_LONGEST_WAIT = 30  # seconds between guesses. It holds for all clients together, since a proxy makes them look alike.


@dataclass
class Login:
    password_hash: str  # it ends when the password changes
    began: float
    last_seen: float
    cookie: str = field(default_factory=secrets.token_urlsafe)
    token: str = field(default_factory=secrets.token_urlsafe)  # each form sends it back
    news: list[str] = field(default_factory=list)  # for the next page
    pasted: tuple[str, bytes] = ("", b"")  # the id and the copy of the message that was last judged

    def take_news(self) -> list[str]:
        news, self.news = self.news, []
        return news


class TooSoon(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = int(seconds) + 1


class Logins:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._lock = state_dir, threading.Lock()
        self._logins: dict[str, Login] = {}
        self._guessed_at, self._failures, self._next_guess = "", 0, 0.0

    @property
    def has_password(self) -> bool:
        return bool(password_hash(self._state_dir))

    def begin(self, password: str) -> Login | None:
        """None if the password is wrong. Raises TooSoon, without looking at it, after some that were."""
        with self._lock:
            stored, now = password_hash(self._state_dir), time.monotonic()
            if stored != self._guessed_at:
                self._guessed_at, self._failures, self._next_guess = stored, 0, 0.0
            if now < self._next_guess:
                raise TooSoon(self._next_guess - now)
            if not check_password_hash(stored, password):
                self._failures += 1
                if self._failures >= _FREE_GUESSES:
                    self._next_guess = time.monotonic() + min(
                        2 ** min(self._failures - _FREE_GUESSES, 9), _LONGEST_WAIT
                    )
                return None
            self._failures, login = 0, Login(stored, now, now)
            self._logins = {each.cookie: each for each in (*self._logins.values(), login) if _is_live(each, stored)}
            return login

    def resume(self, cookie: str) -> Login | None:
        login = self._logins.get(cookie)
        if not login or not _is_live(login, password_hash(self._state_dir)):
            return None
        login.last_seen = time.monotonic()
        return login

    def end(self, login: Login) -> None:
        with self._lock:
            self._logins.pop(login.cookie, None)


def _is_live(login: Login, stored: str) -> bool:
    now = time.monotonic()
    return login.password_hash == stored and now < min(login.began + _LIFE_SECONDS, login.last_seen + _IDLE_SECONDS)
