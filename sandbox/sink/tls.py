"""A certificate authority that lives only in memory, and TLS for any name that it is asked for."""

import datetime
import functools
import ipaddress
import ssl
import tempfile
import threading

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

HANDSHAKE = b"\x16"  # The first byte of a handshake record.

_PEM = serialization.Encoding.PEM
_creating = threading.Lock()


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text[:64])])


class Authority:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("Internal Root CA")
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # sign certificates
        root = self._draft(self._name, self._key).add_extension(x509.BasicConstraints(True, 0), critical=True)
        self.certificate = root.add_extension(usage, critical=True).sign(self._key, hashes.SHA256()).public_bytes(_PEM)
        self.context = functools.lru_cache(maxsize=256)(self._context)

    def _draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.UTC)
        return (
            x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=41))
            .not_valid_after(now + datetime.timedelta(days=730))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )

    def _context(self, host: str) -> ssl.SSLContext:
        host = host if host and host.isascii() and host.isprintable() else "localhost"
        try:
            name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        key = ec.generate_private_key(ec.SECP256R1())
        draft = self._draft(_name(host), key).add_extension(x509.SubjectAlternativeName([name]), critical=False)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.sni_callback = self._choose
        with tempfile.NamedTemporaryFile() as file:  # `ssl` loads certificates from files only.
            file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
            file.write(draft.sign(self._key, hashes.SHA256()).public_bytes(_PEM))
            file.flush()
            context.load_cert_chain(file.name)
        return context

    def _choose(self, session: ssl.SSLObject | ssl.SSLSocket, name: str | None, _context: object) -> None:
        if name:
            session.context = self.context(name.lower())
            vars(session)["asked_name"] = name


@functools.cache
def _authority() -> Authority:
    return Authority()


def authority() -> Authority:
    with _creating:
        return _authority()


class Tunnel:
    """The server's side of one TLS connection, without a socket."""

    def __init__(self, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = authority().context(host).wrap_bio(self._incoming, self._outgoing, server_side=True)
        self.broken = False
        self.unanswered = b""  # What came before the server's hello. It may not be TLS at all.
        self._greeted = False

    @property
    def asked_name(self) -> str | None:
        return vars(self._session).get("asked_name")

    def take_unanswered(self) -> bytes:
        data, self.unanswered = self.unanswered, b""
        return data

    def decrypt(self, data: bytes) -> bytes:
        if not self._greeted:
            self.unanswered += data
        self._incoming.write(data)
        plain = b""
        try:
            while chunk := self._session.read(1 << 16):
                plain += chunk
        except (ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            pass
        except ssl.SSLError:
            self.broken = True
        return plain

    def encrypt(self, data: bytes) -> bytes:
        """What to send for `data`, after any handshake messages that are due."""
        try:
            if data:
                self._session.write(data)
        except ssl.SSLError:
            self.broken = True
        due = self._outgoing.read()
        if due.startswith(HANDSHAKE):
            self._greeted, self.unanswered = True, b""
        return due
