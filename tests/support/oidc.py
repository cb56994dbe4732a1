"""An OpenID Connect provider on loopback, which checks its client as a real one does and really signs its tokens."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import AbstractContextManager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT, SECRET = "steward", "the client's secret"


def new_key():
    return rsa.generate_private_key(65537, 2048)


class Provider(AbstractContextManager):
    def __init__(self):
        self.key = new_key()
        self.logins = {}  # by code, and then by access token
        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.server.provider = self
        self.issuer = f"http://127.0.0.1:{self.server.server_port}"
        self.variables = {
            "STEWARD_OIDC_ISSUER": self.issuer,
            "STEWARD_OIDC_CLIENT_ID": CLIENT,
            "STEWARD_OIDC_CLIENT_SECRET": SECRET,
        }
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def authorize(self, address, *, signed=None, userinfo=None, **claims):
        """Log someone in at the address that Steward sent them to, and return the address that leads back."""
        assert address.startswith(f"{self.issuer}/authorize?")
        asked = dict(parse_qsl(urlsplit(address).query))
        assert (asked["client_id"], asked["response_type"], asked["code_challenge_method"]) == (CLIENT, "code", "S256")
        assert "openid" in asked["scope"].split()
        now, code = int(time.time()), secrets.token_urlsafe()
        claims = {"iss": self.issuer, "aud": CLIENT, "iat": now, "exp": now + 300, "nonce": asked["nonce"]} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        token = jwt.encode(claims, *(signed or (self.key, "RS256")), headers={"kid": "1"})
        self.logins[code] = (asked, token, {"sub": claims.get("sub")} | (userinfo or {}))
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def exchange(self, form):
        if not (login := self.logins.pop(form["code"], None)):
            return None
        asked, token, _userinfo = login
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        shown = (form["client_id"], form["client_secret"], form["redirect_uri"], challenge.decode())
        if shown != (CLIENT, SECRET, asked["redirect_uri"], asked["code_challenge"]):
            return None
        self.logins[access := secrets.token_urlsafe()] = login
        return {"access_token": access, "token_type": "Bearer", "id_token": token}

    def read(self, path, bearer):
        if path == "/.well-known/openid-configuration":
            paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
            endpoints = {name: f"{self.issuer}/{path}" for name, path in (paths | {"jwks_uri": "keys"}).items()}
            return {"issuer": self.issuer, **endpoints}
        if path == "/keys":
            return {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True) | {"kid": "1"}]}
        return self.logins[bearer][2] if path == "/userinfo" else None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.server.provider.read(self.path, self.headers.get("Authorization", "").removeprefix("Bearer ")))

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.answer(self.server.provider.exchange(dict(parse_qsl(form))))

    def answer(self, body):
        self.send_response(200 if body else 400)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body or {"error": "invalid_request"}).encode())

    def log_message(self, *line):
        pass
