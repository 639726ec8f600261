import re
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import update

from radscore.errors import Refusal
from radscore_service.accounts import credentials, passwords, sessions, tokens, users
from radscore_service.accounts.roles import UserRole
from radscore_service.config import SiteConfig
from radscore_service.ledger.tables import Attempt, Credential, User
from radscore_service.site import open_site
from radscore_service.studies.history import audit_trail
from radscore_service.web.access import REFRESH_HEADER

CHOSEN = "crème brûlée at noon"


@pytest.fixture
def site(tmp_path):
    with open_site(SiteConfig(data_dir=tmp_path), create=True) as site:
        yield site


def change(site, statement):
    with site.ledger.begin() as session:
        session.execute(statement)


def shown_secret(answer):
    return re.search(r'class="secret">([^<]+)', answer.text)[1]


def test_a_new_user_chooses_a_password_and_the_ledger_keeps_no_secret(console):
    first = shown_secret(console.browser("administrator").submit("/users", name=" Zoë "))
    browser, elsewhere = console.browser(), console.browser()
    assert browser.log_in("ZOË", first).is_redirect
    elsewhere.log_in("zoë", first)
    for old, new, again, why in (
        (first, "short", "short", "12 to 256"),
        (first, "password1234", "password1234", "too easy"),
        (first, first, first, "the same"),
        (first, CHOSEN, "other", "differ"),
        ("wrong", CHOSEN, CHOSEN, "current password is wrong"),
    ):
        assert why in browser.submit("/account/password", old=old, new=new, again=again).text
    assert browser.submit("/account/password", old=first, new=CHOSEN, again=CHOSEN).is_redirect
    assert browser.get("/").status_code == 200
    assert elsewhere.get("/account").is_redirect
    assert elsewhere.log_in("zoë", first).status_code == 401
    assert elsewhere.log_in("zoë", unicodedata.normalize("NFD", CHOSEN)).is_redirect
    token = shown_secret(elsewhere.submit("/account/tokens", label="RIS"))
    stored = b"".join(it.read_bytes() for it in console.site.config.data_dir.glob("ledger.*"))
    assert b"$argon2id$" in stored
    assert not any(
        it.encode() in stored for it in (first, CHOSEN, token, *browser.cookies.values())
    )


def test_wrong_passwords_lock_a_name_even_when_they_come_at_once(console):
    name, password = console.user("reader")
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: console.browser().log_in(name, "wrong").status_code, range(8))
    assert sorted(answers) == [401] * 5 + [429] * 3
    assert console.browser().log_in(name, password).status_code == 429
    assert sessions.log_in(console.site, name, password, "another workstation")
    assert (
        console.browser().log_in(name, users.reset_password(console.site, "test", name)).is_redirect
    )


@pytest.mark.parametrize(
    ("limit", "earlier"),
    [
        (sessions.PER_NAME, {"name_digest": passwords.digest("ada"), "address": "elsewhere"}),
        (sessions.PER_ADDRESS, {"name_digest": "another", "address": "here"}),
    ],
)
def test_guesses_spread_over_names_or_addresses_are_limited_for_a_while(site, limit, earlier):
    password = users.add_user(site, "test", "ada", UserRole.READER)
    with site.ledger.begin() as session:
        session.add_all(Attempt(**earlier) for _ in range(limit))
    with pytest.raises(sessions.TooManyAttempts):
        sessions.log_in(site, "ada", password, "here")
    change(site, update(Attempt).values(at=time.time() - 60 * sessions.WINDOW_MINUTES - 1))
    assert sessions.log_in(site, "ada", password, "here")


def test_an_unknown_name_is_answered_as_a_known_one_and_is_not_recorded(console):
    answer = console.browser().log_in("typed-my-password-here", "x")
    assert (answer.status_code, "name or the password is wrong" in answer.text) == (401, True)
    assert "typed-my" not in str(audit_trail(console.site))


def test_a_one_time_password_expires(site):
    password = users.add_user(site, "test", "ada", UserRole.READER)
    change(site, update(User).values(temporary_until=time.time() - 1))
    with pytest.raises(Refusal, match="expired"):
        sessions.log_in(site, "ada", password, "here")


def test_a_session_ends_by_logging_out_by_idling_and_by_age(console, monkeypatch):
    out, idle, busy = (console.browser("reader") for _ in range(3))
    kept = console.browser(cookies=dict(out.cookies))
    out.submit("/logout")
    assert kept.get("/").is_redirect

    def after(minutes):
        clock = SimpleNamespace(time=lambda: time.time() + 60 * minutes)
        monkeypatch.setattr(credentials, "time", clock)

    after(50)
    assert idle.get("/", headers={REFRESH_HEADER: "1"}).status_code == 200
    assert busy.get("/").status_code == 200
    after(70)
    assert idle.get("/").is_redirect
    for minutes in range(100, 800, 50):
        after(minutes)
        assert busy.get("/").is_redirect == (minutes > 12 * 60)


def test_a_token_follows_its_users_role_and_ends_with_them(console):
    admin, browser = console.api("administrator"), console.browser("physicist")
    user = f"/users/{browser.name}"
    assert browser.submit("/account/tokens", label="x", role="administrator").status_code == 422
    made = admin.post("/tokens", json={"user": browser.name, "label": "x", "role": "physicist"})
    api = console.api(token=made.json()["secret"])
    assert api.post("/studies/99999/retry").status_code == 404
    admin.put(f"{user}/role", json={"role": "reader"})
    assert api.post("/studies/99999/retry").status_code == 403
    assert browser.submit("/studies/99999/retry").status_code == 403
    admin.put(f"{user}/role", json={"role": "administrator"})
    assert api.get("/users").status_code == 403
    for disabled in (True, False):
        admin.put(f"{user}/disabled", json={"disabled": disabled})
        assert (api.get("/status").status_code, browser.get("/").status_code) == (401, 303)
    assert [it["action"] for it in admin.get("/audit?limit=5").json()] == [
        *("enabled a user", "disabled a user", "changed a role", "changed a role", "made a token")
    ]


def test_a_token_is_revoked_only_by_its_owner_or_an_administrator(console):
    owner, other = console.browser("reader"), console.browser("physicist")
    api = console.api(token=shown_secret(owner.submit("/account/tokens", label="RIS")))
    (token,) = tokens.list_tokens(console.site, owner.name)
    assert other.submit(f"/account/tokens/{token.id}/revoke").status_code == 404
    assert api.get("/status").status_code == 200
    owner.submit(f"/account/tokens/{token.id}/revoke")
    assert api.get("/status").status_code == 401


def test_a_token_expires_and_a_disabled_user_cannot_log_in(site):
    password = users.add_user(site, "test", "ada", UserRole.READER)
    secret = tokens.create_token(site, "test", "ada", "RIS")
    assert credentials.visitor_with(site, secret, is_token=True).who == "ada via RIS"
    change(site, update(Credential).values(expires_at=time.time()))
    assert credentials.visitor_with(site, secret, is_token=True) is None
    users.set_disabled(site, "test", "ada", True)
    with pytest.raises(sessions.WrongPassword):
        sessions.log_in(site, "ada", password, "here")


def test_the_last_administrator_stays_and_names_are_checked(site):
    users.add_user(site, "test", "ada", UserRole.ADMINISTRATOR)
    with pytest.raises(Refusal, match="only administrator"):
        users.set_disabled(site, "test", "ada", True)
    with pytest.raises(Refusal, match="only administrator"):
        users.set_role(site, "test", "ada", UserRole.READER)
    for name in ("ADA", "radscore", "", "a b", "../a", "a" * 65):
        with pytest.raises(Refusal, match="name"):
            users.add_user(site, "test", name, UserRole.READER)
