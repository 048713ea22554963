import json
import ssl
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from threading import Thread

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.command import reach_command


def write_certificate(path):
    """Self-signed, for 127.0.0.1 alone, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(certificate.public_bytes(Encoding.PEM) + secret)


class Paying(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.paid += 1
        self.send_response(204)
        self.end_headers()


@pytest.fixture
def server(tmp_path):
    write_certificate(tmp_path / "own.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem")
    with HTTPServer(("127.0.0.1", 0), Paying) as server:
        server.socket, server.paid = context.wrap_socket(server.socket, server_side=True), 0
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("host", "trusted", "error"),
    [("127.0.0.1", True, None), ("127.0.0.1", False, "unavailable"), ("localhost", True, "unavailable")],
)
def test_only_a_trusted_certificate_for_that_host_gets_a_write(server, tmp_path, host, trusted, error):
    pay = {"endpoint": f"https://{host}:{server.server_port}/pay", "access_level": "write"}
    config = {"capabilities": {"pay": pay}, "roles": {"local": {"allow": "*"}}}
    (tmp_path / "reach.yaml").write_text(json.dumps(config), encoding="utf-8")
    env = {"SSL_CERT_FILE": str(tmp_path / "own.pem")} if trusted else {}
    result = json.loads(reach_command("call", "pay", "--json", cwd=tmp_path, env=env).stdout)
    assert (result["status"], result["error"]) == ("failed" if error else "success", error)
    assert server.paid == (error is None)
