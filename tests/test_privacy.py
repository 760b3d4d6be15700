from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.home import EASY, SECRETS
from support.replies import Raw, Say, chunk, error, stream

from shiftgear.base.redact import redact, redacted_excerpt, scrub_echo

PEM = "-----BEGIN RSA PRIVATE KEY-----\nMIIEsecretbody\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("token=abc123 at https://u:p@h/x 10.1.2.3:80", "token=* at https://*@h/x <ip>"),
        ("AWS_SECRET_ACCESS_KEY=abc123", "AWS_SECRET_ACCESS_KEY=*"),
        ("export SECRET_KEY_BASE='a b' && go", "export SECRET_KEY_BASE=* && go"),
        ('{"password": "two \\" words", "n": 1}', '{"password": *, "n": 1}'),
        ('{\\"apiKey\\": \\"a b\\"} ok', '{\\"apiKey\\": *} ok'),
        ("DB_PASS=a;b,c next", "DB_PASS=* next"),
        ("my password is hunter2 ok", "my password is * ok"),
        ('the password is "open sesame" ok', "the password is * ok"),
        ("mysql --password s3cret -h db", "mysql --password * -h db"),
        ("curl -u me:s3cret url", "curl -u * url"),
        ("密码：abc123，谢谢", "密码：*，谢谢"),
        ("Authorization: Basic dTpw", "Authorization: Basic *"),
        ("use Bearer abc.def-123 here", "use Bearer * here"),
        ("redis://:p@ss/w@host:1/0", "redis://*@host:1/0"),
        ("GET /v1?key=abc&x=1", "GET /v1?key=*&x=1"),
        (f"key sk-{'a1' * 12} and ghp_{'b' * 30}", "key * and *"),
        (f"a\n{PEM}\nb", "a\n*\nb"),
        (f"a\n{PEM[:40]}", "a\n*"),
        (f'k = "{PEM[:31]}\\n{"Ab1" * 21}\\n"; go', 'k = "*\\n"; go'),
        (f'["{PEM[:31]}",\n "{"Ab1" * 21}"] go', '["*"] go'),
        ("token:\nthe next line, and token: x1", "token:\nthe next line, and token: *"),
        ("the password is: hunter2 ok", "the password is: * ok"),
        ('Cookie: a="x"; session=abc\nok', "Cookie: *\nok"),
        ('Authorization: Digest user="u", response="abc"', "Authorization: *"),
        ("<db:password>a b</db:password>", "<db:password>*</db:password>"),
        ("define('DB_PASSWORD', 'a b');", "define('DB_PASSWORD', *);"),
        ("dbPass=abc ok", "dbPass=* ok"),
        ("ENV API_TOKEN abc", "ENV API_TOKEN *"),
        ('{"password":\n  "abc"}', '{"password":\n  *}'),
        ("from 2001:db8::8a2e:370:7334.", "from <ip>."),
        ("连不上192.168.0.1了", "连不上<ip>了"),
    ],
)
def test_secrets_are_masked(text, expected):
    assert redact(text) == expected.replace("*", "<redacted>")


@pytest.mark.parametrize(
    "text",
    [
        "reset the password for a user whose token expired",
        "if token == other: std::vector<int> a[1::2] at 12:30:45",
        "version 1.2.3 or 1.2.3.4.5; max_tokens=100; bearer authentication",
        'keys start with "-----BEGIN RSA PRIVATE KEY-----".\nA second finding',
        'A = "-----BEGIN X-----"\nrun()\nB = "-----END X-----"',
        "clone ssh://git@example.com/repo",
        "see http://host:8080/@scope/pkg and task-management-framework-design",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text


@given(st.integers(0, 150_000), st.integers(0, 150_000), st.sampled_from([PEM, "token=secretbody"]))
def test_shortening_never_uncovers_a_secret(before, after, secret):
    excerpt = redacted_excerpt(f"{'x ' * (before // 50)}\n{secret}\n{'y ' * (after // 50)}", 2000)
    assert "secretb" not in excerpt
    assert len(excerpt) < 2010


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=12), st.text())
def test_an_echoed_secret_is_masked_whatever_it_looks_like(secret, around):
    assert secret not in scrub_echo(f"{around}{secret}{around}", secret)


KEY = SECRETS["a"]


@pytest.mark.parametrize(
    "reply",
    [
        error(401, f"Incorrect key {KEY}."),
        error(400, f"bad URL https://example.com/v1?k={quote(KEY)}"),
        error(429, f"{'x' * 490} {KEY}"),
        error(401, f"Your key {KEY[:14]}... is wrong"),
        Raw([f"upstream saw {KEY}"], 502, {}),
        stream(chunk(content="hi"), {"error": {"message": KEY}}),
        Raw([], 200, {f"bad header {KEY}": "x"}),
    ],
)
def test_a_key_that_a_provider_echoes_is_never_shown_or_stored(home, provider, reply):
    home.configure(provider)
    provider.answer = reply
    result = home.run("ask", "--verbose", "--wait", "0", EASY)
    assert result.code != 0
    everything = result.out + result.err + str(home.log()) + str(home.cooldowns())
    assert KEY[:9] not in everything
    assert KEY[:9].encode() not in home.stored_bytes()


def test_a_key_in_the_url_is_never_shown(home, provider):
    for url in (f"{provider.url}?key={KEY}", provider.url.replace("//", f"//me:{KEY}@")):
        home.write_config(f'[providers.local]\nchat = "{url}"')
        provider.answer = stream(cut=True)
        result = home.run("ask", "-m", "local/x", "--wait", "0", EASY)
        assert result.code != 0
        assert KEY not in result.err + str(home.log())
    assert provider.seen("path") == [f"/v1/chat/completions?key={KEY}"]


def test_the_log_is_redacted_and_the_model_gets_the_prompt_as_typed(home, provider):
    home.configure(provider)
    typed = f"ssh to 10.0.0.7 with password=hunter2 and {KEY}"
    home.run("ask", typed)
    assert provider.requests[0].body["messages"][0]["content"] == typed
    assert home.log()[0]["prompt"] == "ssh to <ip> with password=<redacted> and <redacted>"
    assert b"hunter2" not in home.stored_bytes()


def test_prompts_can_be_kept_out_of_the_log(home, provider):
    home.configure(provider, "[log]\nstore_prompts = false", judges=["fast"])
    provider.answer = Say('{"tier": "fast", "confidence": 1, "reason": "about zebras"}')
    home.run("ask", "tell me of zebras")
    assert home.log()[0]["prompt"] is None
    assert b"zebras" not in home.stored_bytes()


def test_old_rows_leave_the_log_and_the_file(home, provider, clock):
    home.configure(provider, "[log]\nkeep_days = 2")
    home.run("ask", "tell me of zebras")
    clock(3 * 86400)
    home.run("ask", "new")
    assert [turn["prompt"] for turn in home.log()] == ["new"]
    assert b"zebras" not in home.stored_bytes()


def test_a_proxy_does_not_see_loopback_traffic(home, provider, monkeypatch):
    home.configure(provider)
    monkeypatch.setenv("HTTP_PROXY", provider.url.removesuffix("/v1"))
    home.run("ask", EASY)
    assert provider.seen("path") == ["/v1/chat/completions"]  # a proxy is sent the whole URL


@pytest.mark.parametrize("name", ["**Password:**", "**token**:", "`api_key`:"])
def test_a_name_in_markdown_is_still_a_name(name):
    assert redact(f"{name} hunter2 ok") == f"{name} <redacted> ok"


def test_a_prompt_that_is_not_stored_does_not_return_in_an_error(home, provider):
    home.configure(provider, "[log]\nstore_prompts = false")
    provider.answer = error(400, "Invalid input: zebras")
    assert "zebras" in home.run("ask", "zebras").err
    assert home.log()[0]["attempts"][0]["kind"] == "bad_request"
    assert b"zebras" not in home.stored_bytes()
