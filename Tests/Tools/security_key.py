"""A FIDO2 security key in software, on a pseudo-terminal, which libfido2 takes for a device.

    security_key.py NAME [--pin PIN] [--flaw FLAW]

NAME becomes a link to the device, and a key of the same name is the same key. What happens when it wants a touch is
the word in NAME.finger: touch (the default), refuse, expire, hang or unplug. NAME.log gets a line for each touch that
is wanted, PIN that is tried and request that is cancelled.
"""

import argparse
import hashlib
import hmac
import os
import select
import struct
import sys
import tty
from pathlib import Path

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

INIT, CBOR, CANCEL, KEEPALIVE, ERROR = 0x86, 0x90, 0x91, 0xBB, 0xBF
TOUCHED, VERIFIED, HAS_CREDENTIAL, HAS_EXTENSIONS = 0x01, 0x04, 0x40, 0x80
CURVE = ec.SECP256R1()


class Refusal(Exception):
    """A status of CTAP."""


def sha256(data):
    return hashlib.sha256(data).digest()


def mac(key, data):
    return hmac.digest(key, data, "sha256")


def aes(key):
    return Cipher(algorithms.AES(key), modes.CBC(bytes(16)))


def encode(value):
    return cbor2.dumps(value, canonical=True)


def cose(key, algorithm):
    point = key.public_key().public_numbers()
    return {1: 2, 3: algorithm, -1: 1, -2: point.x.to_bytes(32, "big"), -3: point.y.to_bytes(32, "big")}


class Link:
    """CTAPHID: messages in packets of 64 bytes. The host puts a report number before each of its own."""

    def __init__(self, name):
        # The other end stays open, so that the terminal outlasts each user.
        self.ours, self.theirs = os.openpty()
        tty.setraw(self.theirs)
        self.channel = b""
        os.symlink(os.ttyname(self.theirs), f"{name}.new")
        os.replace(f"{name}.new", name)

    def packet(self):
        data = b""
        while len(data) < 65:
            data += os.read(self.ours, 65 - len(data))
        return data[1:]

    def receive(self):
        first = self.packet()
        self.channel, command, size = struct.unpack(">4sBH", first[:7])
        data = first[7:]
        while len(data) < size:
            data += self.packet()[5:]
        return command, data[:size]

    def send(self, command, data):
        packets = [struct.pack(">BH", command, len(data)) + data[:57]]
        packets += [bytes([number]) + data[at : at + 59] for number, at in enumerate(range(57, len(data), 59))]
        for packet in packets:
            os.write(self.ours, (self.channel + packet).ljust(64, b"\0"))


class Key:
    """CTAP 2.1 with PIN protocol 1, and no stored credentials."""

    def __init__(self, name, pin, flaw):
        self.name, self.pin, self.flaw = name, pin, flaw
        self.seed = sha256(Path(name).name.encode())
        self.agreement, self.token, self.tries = ec.generate_private_key(CURVE), os.urandom(32), 8
        self.link = Link(name)

    def serve(self):
        while True:
            command, data = self.link.receive()
            if command == INIT:
                self.link.send(INIT, data + os.urandom(4) + bytes([2, 1, 0, 0, 0 if self.flaw == "u2f" else 0x0C]))
            elif command == CBOR:
                handler = {1: self.make_credential, 2: self.get_assertion, 4: self.get_info, 6: self.client_pin}
                try:
                    if data[0] not in handler:
                        raise Refusal(0x01)
                    self.link.send(CBOR, b"\0" + encode(handler[data[0]](cbor2.loads(data[1:] or b"\xa0"))))
                except Refusal as refusal:
                    self.link.send(CBOR, bytes(refusal.args))
            elif command != CANCEL:
                self.link.send(ERROR, b"\1")

    def log(self, line):
        with open(f"{self.name}.log", "a") as log:
            print(line, file=log)

    def get_info(self, _):
        return {
            1: ["FIDO_2_0"],
            2: [] if self.flaw == "no-secret" else ["hmac-secret"],
            3: bytes(16),
            4: {"up": True, "clientPin": self.pin is not None},
            6: [1],
        }

    def shared_key(self, theirs):
        point = ec.EllipticCurvePublicNumbers(*(int.from_bytes(theirs[part], "big") for part in (-2, -3)), CURVE)
        return sha256(self.agreement.exchange(ec.ECDH(), point.public_key()))

    def client_pin(self, request):
        if request[2] == 1:
            return {3: self.tries}
        if request[2] == 2:
            return {1: cose(self.agreement, -25)}
        if self.pin is None or self.tries == 0:
            raise Refusal(0x35 if self.pin is None else 0x32)
        key = self.shared_key(request[3])
        if aes(key).decryptor().update(request[6]) != sha256(self.pin.encode())[:16]:
            self.log("wrong pin")
            self.tries -= 1
            raise Refusal(0x31 if self.tries > 5 else 0x34)
        self.log("right pin")
        self.tries = 8
        return {2: aes(key).encryptor().update(self.token)}

    def verification(self, proof, challenge):
        if proof is not None and proof != mac(self.token, challenge)[:16]:
            raise Refusal(0x33)
        return 0 if proof is None else VERIFIED

    def touch(self):
        finger = Path(f"{self.name}.finger")
        what = finger.read_text().strip() if finger.exists() else "touch"
        self.link.send(KEEPALIVE, b"\2")
        self.log(what)
        if what == "unplug":
            os.remove(self.name)
            sys.exit()
        if what == "hang":
            while not select.select([self.link.ours], [], [], 0.1)[0]:
                self.link.send(KEEPALIVE, b"\2")
            if self.link.receive()[0] == CANCEL:
                self.log("cancelled")
        if what != "touch":
            raise Refusal({"refuse": 0x27, "expire": 0x2F, "hang": 0x2D}[what])
        return 0 if self.flaw == "no-touch" else TOUCHED

    def credential(self, party, nonce):
        return nonce + mac(self.seed, party + nonce)

    def own(self, party, listed):
        return [each["id"] for each in listed if each["id"] == self.credential(party, each["id"][:16])]

    def sign(self, credential, data):
        return self.signing_key(credential).sign(data, ec.ECDSA(hashes.SHA256()))

    def signing_key(self, credential):
        return ec.derive_private_key(int.from_bytes(mac(self.seed, b"sign" + credential)[1:], "big"), CURVE)

    def make_credential(self, request):
        flags = self.verification(request.get(8), request[1])
        if self.pin is not None and not flags:
            raise Refusal(0x36)
        party = sha256(request[2]["id"].encode())
        if self.own(party, request.get(5, [])):
            raise Refusal(0x19)
        credential = self.credential(party, os.urandom(16))
        flags |= self.touch() | HAS_CREDENTIAL
        body = bytes(16) + struct.pack(">H", len(credential)) + credential
        body += encode(cose(self.signing_key(credential), -7))
        if request.get(6, {}).get("hmac-secret") and self.flaw != "no-secret":
            flags, body = flags | HAS_EXTENSIONS, body + encode({"hmac-secret": True})
        data = party + struct.pack(">BI", flags, 1) + body
        return {1: "packed", 2: data, 3: {"alg": -7, "sig": self.sign(credential, data + request[1])}}

    def get_assertion(self, request):
        party, flags = sha256(request[1].encode()), self.verification(request.get(6), request[2])
        wants_touch = request.get(5, {}).get("up", True)
        if self.flaw == "fingerprint" and wants_touch:
            flags = VERIFIED
        if self.flaw == "hides" and not flags:
            raise Refusal(0x2E)
        if self.flaw == "always-touch" and not wants_touch:
            raise Refusal(0x3B)
        if wants_touch and not flags and self.flaw == "always-pin":
            raise Refusal(0x36)
        ours = self.own(party, request.get(3, []))
        if not ours:
            raise Refusal(0x2E)
        body = b""
        if wants_touch:
            flags |= self.touch()
        if (asked := request.get(4, {}).get("hmac-secret")) and self.flaw != "no-secret":
            key = self.shared_key(asked[1])
            if not wants_touch or asked[3] != mac(key, asked[2])[:16]:
                raise Refusal(0x02)
            # CTAP 2.0 has one secret for each credential, and 2.1 another for use with the PIN.
            kind = b"with" if flags & VERIFIED and self.flaw != "one-secret" else b"without"
            secret = mac(mac(self.seed, kind + ours[0]), aes(key).decryptor().update(asked[2]))
            flags, body = flags | HAS_EXTENSIONS, encode({"hmac-secret": aes(key).encryptor().update(secret)})
        data = party + struct.pack(">BI", flags, 1) + body
        return {1: {"id": ours[0], "type": "public-key"}, 2: data, 3: self.sign(ours[0], data + request[2])}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--pin")
    flaws = ["u2f", "no-secret", "no-touch", "one-secret", "always-pin", "always-touch", "hides", "fingerprint"]
    parser.add_argument("--flaw", choices=flaws)
    options = parser.parse_args()
    key = Key(options.name, options.pin, options.flaw)
    print("ready", flush=True)
    key.serve()
