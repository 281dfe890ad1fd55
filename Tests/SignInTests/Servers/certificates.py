"""A private authority, and the good and bad certificates that it signs."""

import base64
import hashlib
import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def issue(name, extension, signer=None, days=30):
    """Writes NAME.crt and NAME.key. They date from a month ago, as tests set the clock back."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signing_key = signer or (subject, key)
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=30))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(extension, critical=signer is None)
        .sign(signing_key, hashes.SHA256())
    )
    Path(f"{name}.crt").write_bytes(certificate.public_bytes(PEM))
    Path(f"{name}.key").write_bytes(
        key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return subject, key


def create():
    """Writes every certificate, and returns the pin of the good one."""
    authority = issue("authority", x509.BasicConstraints(ca=True, path_length=None))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    issue("expired", loopback, authority, days=-2)
    issue("misnamed", x509.SubjectAlternativeName([x509.DNSName("other.test")]), authority)
    _, key = issue("good", loopback, authority)
    info = key.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return "sha256//" + base64.b64encode(hashlib.sha256(info).digest()).decode()
