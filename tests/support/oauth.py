"""oauthlib's authorization server on loopback. Refresh tokens are single-use."""

import base64
import json
import secrets
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

from oauthlib.oauth2 import DeviceApplicationServer, RequestValidator, Server


def jwt(**claims):
    payload = json.dumps(claims | {"jti": secrets.token_hex(8)}).encode()
    return f"eyJhbGciOiJub25lIn0.{base64.urlsafe_b64encode(payload).decode().rstrip('=')}.canary"


class Books(RequestValidator):
    def __init__(self):
        self.codes, self.refresh_tokens, self.issued = {}, {}, []
        self.device_statuses = ["authorized"]
        self.user = "ann@example.com"

    def _yes(self, *_, **__):
        return True

    validate_redirect_uri = validate_response_type = validate_grant_type = _yes
    validate_scopes = is_pkce_required = _yes

    def client_authentication_required(self, request):
        return False

    def validate_client_id(self, client_id, request):
        request.client = SimpleNamespace(client_id=client_id)
        return client_id == "abc"

    authenticate_client_id = validate_client_id

    def get_default_scopes(self, *_):
        return ["inference"]

    get_original_scopes = get_default_scopes

    def save_authorization_code(self, client_id, code, request):
        self.codes[code["code"]] = request

    def validate_code(self, client_id, code, client, request):
        request.user, request.scopes = self.user, ["inference"]
        return code in self.codes

    def confirm_redirect_uri(self, client_id, code, redirect_uri, client, request):
        return self.codes[code].redirect_uri == redirect_uri

    def get_code_challenge(self, code, request):
        return self.codes[code].code_challenge

    def get_code_challenge_method(self, code, request):
        return self.codes[code].code_challenge_method

    def invalidate_authorization_code(self, client_id, code, request):
        del self.codes[code]

    def validate_device_code(self, client_id, code, request):
        request.user, request.scopes = self.user, ["inference"]
        return self.device_statuses.pop(0)

    def validate_refresh_token(self, refresh_token, client, request):
        request.user = self.refresh_tokens.pop(refresh_token, None)
        return request.user is not None

    def save_bearer_token(self, token, request):
        self.refresh_tokens[token["refresh_token"]] = request.user
        self.issued.append(token["access_token"])


class AuthServer(ThreadingHTTPServer):
    """`trouble` is a (status, headers) to answer with instead, and `delay` follows each grant."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.books, self.posts, self.trouble, self.delay = Books(), [], None, 0
        self.oauth = Server(
            self.books,
            token_generator=lambda request: jwt(email=request.user),
            refresh_token_generator=lambda request: f"canary-refresh-{secrets.token_hex(8)}",
        )
        self.device = DeviceApplicationServer(self.books, f"{self.url}/activate", interval=0)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def settings(self):
        urls = (f'{name}_url = "{self.url}/{name}"' for name in ("authorize", "device", "token"))
        return f'oauth = {{ client_id = "abc", scopes = ["inference"], {", ".join(urls)} }}'

    def pi_login(self, user="ann@example.com", expires_in=-60):
        """A login that this server will refresh once, as pi keeps it."""
        refresh = f"canary-refresh-{secrets.token_hex(8)}"
        self.books.refresh_tokens[refresh] = user
        expires = int((time.time() + expires_in) * 1000)
        return {"type": "oauth", "access": jwt(email=user), "refresh": refresh, "expires": expires}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        uri = self.server.url + self.path
        self._send(*self.server.oauth.create_authorization_response(uri, scopes=["inference"]))

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"])).decode()
        server.posts.append((time.monotonic(), dict(parse_qsl(body))))
        request = (server.url + self.path, "POST", body, dict(self.headers))
        if server.trouble:
            reply = (server.trouble[1], json.dumps({"echo": body}), server.trouble[0])
        elif self.path == "/device":
            headers, fields, status = server.device.create_device_authorization_response(*request)
            reply = (headers, json.dumps(fields), status)
        else:
            reply = server.oauth.create_token_response(*request)
        time.sleep(server.delay)
        self._send(*reply)

    def _send(self, headers, body, status):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body or "").encode())

    def log_message(self, *_):
        pass
