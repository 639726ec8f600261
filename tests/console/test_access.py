"""Every route's role, as the documents state it, and what holds for every request."""

import asyncio
import logging
import re
import ssl

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.users import add_user
from radscore_service.config import Web
from radscore_service.studies.history import audit_trail
from radscore_service.web.app import MAX_BODY_BYTES, build_app
from radscore_service.web.guard import Guard
from support.certificates import make_authority
from support.manual import Page
from support.running_console import running_console

OPEN = {"/login", "/health", "/metrics", "/static", "/api/v1/openapi.json"}
# A route that is not named here is for administrators, or the test fails.
NEEDS = {
    "reader": """
        GET / /studies/* /studies/*/reports/* /reports/*/picture.png /reports/*/report.dcm /studies
        GET /models /models/*/versions/* /models/*/versions/*/card /models/*/versions/*/drift
        GET /models/*/comparison /status /peers /account
        POST /clinical /studies/*/clinical /studies/*/ignored /studies/*/withdraw /logout
        POST /account/password /account/tokens /account/tokens/*/revoke
        PUT /studies/*/ignored
    """,
    "physicist": """
        GET /worklist.csv /studies.csv
        POST /studies/*/identity /studies/*/retry /studies/*/rescore /studies/*/resend
        POST /models/*/versions/*/promote /models/*/versions/*/rollback /models/*/versions/*/shadow
        POST /models/*/unshadow /status/peers/*/echo /peers/*/echo
    """,
}
ROLE_OF = {
    (line.split()[0], path): role
    for role, lines in NEEDS.items()
    for line in lines.strip().splitlines()
    for path in line.split()[1:]
}


def guarded_routes(console, api):
    """Each one's method, a path that names nothing that exists, and its role."""
    found = []
    for route in iter_route_contexts(build_app(console.live.service).routes):
        if route.path not in OPEN and route.path.startswith("/api/") == api:
            path = re.sub(r"\{\w+\}", "*", route.path.removeprefix("/api/v1"))
            for method in route.methods:
                role = ROLE_OF.get((method, path), "administrator")
                found.append((method, path.replace("*", "99999"), role))
    assert len(found) > 25
    return sorted(found, key=lambda it: it[1] == "/logout")


def send(browser, method, path):
    return browser.get(path) if method == "GET" else browser.submit(path)


@pytest.mark.parametrize("role", list(UserRole))
def test_each_page_takes_its_role_and_no_weaker(console, role):
    browser = console.browser(role)
    for method, path, needed in guarded_routes(console, api=False):
        answer = send(browser, method, path)
        assert (answer.status_code == 403) == (not role.includes(needed)), (method, path)
        assert answer.status_code < 500, (method, path)
        assert "/login" not in answer.headers.get("location", "") or path == "/logout"


@pytest.mark.parametrize("role", list(UserRole))
def test_each_call_takes_its_role_and_no_weaker(console, role):
    api = console.api(role)
    for method, path, needed in guarded_routes(console, api=True):
        status = api.request(method, path).status_code
        assert status in ((200, 404, 422) if role.includes(needed) else (403,)), (method, path)


def test_no_page_opens_without_a_session(console):
    token = console.api("administrator").headers["Authorization"]
    with_token = console.browser(headers={"Authorization": token}, cookies={"radscore": token[7:]})
    for browser in (console.browser(), with_token):
        for method, path, _ in guarded_routes(console, api=False):
            assert send(browser, method, path).headers["location"].startswith("/login"), path


def test_no_call_works_without_a_token(console):
    browser = console.browser("administrator")
    with_session = console.api(token=browser.cookies["radscore"])
    for method, path, _ in guarded_routes(console, api=True):
        assert browser.request(method, f"/api/v1{path}").status_code == 401, path
        assert with_session.request(method, path).status_code == 401, path


def test_no_form_works_without_its_own_sessions_token(console):
    browser, other = console.browser("administrator"), console.browser("administrator")
    for method, path, _ in guarded_routes(console, api=False):
        if method != "GET":
            assert browser.post(path).status_code == 403, path
            assert browser.submit(path, csrf=other.csrf).status_code == 403, path


def test_a_one_time_password_opens_only_the_page_that_changes_it(console):
    browser = console.browser()
    browser.log_in("newcomer", add_user(console.site, "test", "newcomer", UserRole.ADMINISTRATOR))
    for method, path, _ in guarded_routes(console, api=False):
        if path not in ("/account", "/account/password", "/logout"):
            assert send(browser, method, path).headers["location"] == "/account", path


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}],
)
def test_another_site_cannot_even_log_in(console, headers):
    assert console.browser(headers=headers).post("/login").status_code == 403


def test_plain_http_answers_only_to_this_machines_names(console):
    def status(host, **headers):
        return console.browser().get("/login", headers={"Host": host, **headers}).status_code

    assert status("localhost:9000") == status("[::1]:8104") == 200
    assert status("other.example") == status("localhost.other.example") == 400
    assert status("other.example", **{"X-Forwarded-Proto": "https"}) == 400


@pytest.mark.parametrize("then", ["//other.example", "/\\other.example", "https://other.example"])
def test_logging_in_never_leads_to_another_site(console, then):
    assert console.browser().log_in(*console.user("reader"), then=then).headers["location"] == "/"


def test_answers_are_not_stored_or_framed(console):
    browser = console.browser()
    cookie = browser.log_in(*console.user("reader")).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    for path in ("/", "/nothing", "/api/v1/studies"):
        headers = browser.get(path).headers
        assert headers["cache-control"] == "no-store"
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]


def test_a_large_request_is_refused_whether_or_not_it_says_its_size(console):
    body = b"name=" + b"a" * MAX_BODY_BYTES
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    for content in (body, iter([body])):
        assert console.browser().post("/login", content=content, headers=headers).status_code == 413


def test_neither_a_search_nor_a_failure_puts_a_name_in_the_log(console, caplog, monkeypatch):
    def failing(_, search, *rest):
        raise ValueError(search)

    api = console.api("reader")
    caplog.set_level(logging.INFO)
    assert api.get("/studies?search=Zebedee").status_code == 200
    monkeypatch.setattr("radscore_service.web.api.studies.worklist", failing)
    answer = api.get("/studies?search=Zebedee")
    assert (answer.status_code, "Zebedee" in answer.text) == (500, False)
    api.get("/peers")
    own = " ".join(it.getMessage() for it in caplog.records if it.name != "httpx")
    assert "failed with ValueError" in own
    assert "Zebedee" not in own


def test_https_needs_no_certificate_of_the_visitor(tmp_path, program):
    tls = make_authority(program("openssl"), tmp_path, "radscore")["radscore"]
    with running_console(tmp_path, None, tls=tls, web={"port": 0, "https": True}) as console:
        browser = console.browser(verify=ssl.create_default_context(cafile=tls["trusted"]))
        cookie = browser.log_in(*console.user("reader")).headers["set-cookie"]
        assert re.fullmatch("__Host-.*; Secure", cookie)
        assert "No study has arrived" in browser.get("/").text
        browser.close()


def test_behind_a_proxy_only_its_https_is_served(tmp_path):
    with running_console(tmp_path, None, web={"port": 0, "proxy": ["127.0.0.1"]}) as console:
        forwarded = {"Host": "radscore.example", "X-Forwarded-For": "192.0.2.7"}
        plain = console.browser(headers=forwarded | {"X-Forwarded-Proto": "http"})
        assert (plain.get("/login").status_code, plain.get("/health").status_code) == (400, 200)
        secured = console.browser(headers=forwarded | {"X-Forwarded-Proto": "https"})
        name, password = console.user("reader")
        answer = secured.post("/login", data={"name": name, "password": password})
        assert answer.headers["set-cookie"].endswith("Secure")
        assert audit_trail(console.site, 1)[0].detail == "from 192.0.2.7"


@pytest.mark.parametrize(("peer", "status"), [("192.0.2.1", 200), ("192.0.2.2", 403)])
def test_only_the_proxy_may_come_from_another_machine(console, peer, status):
    guard = Guard(build_app(console.live.service), Web(proxy=["192.0.2.1"]))
    # In this process, with no socket.
    client = httpx.AsyncClient(transport=httpx.ASGITransport(guard, client=(peer, 1)))
    asked = client.get("http://localhost/login", headers={"X-Forwarded-Proto": "https"})
    assert asyncio.run(asked).status_code == status


def test_the_manual_and_the_openapi_file_list_every_call_with_its_role(console):
    rows = re.findall(r"^\| `([A-Z]+) (\S+)` \| (\w+) ", Page("docs/api.md").text, re.MULTILINE)
    listed = {(method, re.sub(r"\{\w+\}", "99999", path), role) for method, path, role in rows}
    assert listed == set(guarded_routes(console, api=True))
    described = console.browser().get("/api/v1/openapi.json").json()["paths"]
    for method, path, _ in rows:
        call = described[f"/api/v1{path}"][method.lower()]
        assert call["description"]
        assert call["security"]
