"""Reads a vault as docs/format.md describes it, and shares no code with vaultctl. It leaves out the TPM and the journal.

read_vault.py VAULT CREDENTIAL-FILE [DEVICE-SECRET]   prints each account as JSON, with values in Base64
read_vault.py --trace VAULT CREDENTIAL-FILE           prints the steps to each value, as in the page's test vector
"""

import base64
import ctypes
import ctypes.util
import hashlib
import hmac
import json
import sqlite3
import sys
import time
import unicodedata
from pathlib import Path

sodium = ctypes.CDLL(ctypes.util.find_library("sodium"))
assert sodium.sodium_init() >= 0
U64 = ctypes.c_ulonglong
steps = []


def step(label, value):
    steps.append((label, value.hex() if isinstance(value, bytes) else str(value)))
    return value


def call(function, size, *arguments):
    """Calls a function of libsodium whose first parameter is its output."""
    output = ctypes.create_string_buffer(size)
    if getattr(sodium, function)(output, *arguments) != 0:
        raise ValueError(f"{function} failed")
    return output.raw


def number(value, size):
    return value.to_bytes(size, signed=value < 0)


def counted(value):
    return number(len(value), 4) + value


def place(kind):
    return counted(f"vaultctl/1/{kind}".encode())


def derive(key, label, salt=b""):
    return hmac.digest(hmac.digest(salt, key, "sha256"), f"vaultctl/1/{label}\x01".encode(), "sha256")


def short_hash(message):
    return hashlib.blake2b(message, digest_size=32).digest()[:16]


def decrypt(cipher, key, text, data, nonce):
    arguments = None, None, text, U64(len(text)), data, U64(len(data)), nonce, key
    return call(f"crypto_aead_{cipher}_ietf_decrypt", len(text) - 16, *arguments)


def unseal(key, sealed, data):
    return decrypt("xchacha20poly1305", key, sealed[:-24], data, sealed[-24:])


def public(private):
    return call("crypto_scalarmult_base", 32, private)


def unbox(private, box, data):
    shared = call("crypto_scalarmult", 32, private, box[:32])
    return unseal(derive(shared, "box", box[:32] + public(private)), box[32:], data)


class Fields:
    def __init__(self, data):
        self.data, self.offset = data, 0

    def raw(self, size):
        assert self.offset + size <= len(self.data)
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def int(self, size):
        return int.from_bytes(self.raw(size), signed=size == 8)

    def bytes(self):
        return self.raw(self.int(4))

    def text(self):
        return self.bytes().decode()

    def list(self, read):
        return [read() for _ in range(self.int(4))]

    def opt(self, read):
        return read() if self.int(1) else None

    def so_far(self):
        return self.data[: self.offset]

    def end(self):
        assert self.offset == len(self.data)


def read_slot(fields):
    fields.text()
    kind = fields.int(1)
    assert kind in (1, 2, 4)
    cost = (fields.int(4), fields.int(4)) if kind == 2 else None
    fields.int(8)
    salt = fields.raw(16)
    if kind == 4:
        # Only the security key can give this slot's material.
        fields.int(1), fields.bytes()
    return cost, salt


def material(credential, cost, salt):
    """What a credential gives in a slot, or None if it is of the other kind."""
    keys = [line for line in credential.upper().splitlines() if line.startswith("AGE-SECRET-KEY-1")]
    if keys and not cost:
        bits = "".join(f"{'QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L'.index(letter):05b}" for letter in keys[0][16:-6])
        return int(bits[:256], 2).to_bytes(32)
    if cost and not keys:
        passcode = unicodedata.normalize("NFC", step("passcode", credential.removesuffix("\n"))).encode()
        step("MiB, passes", f"{cost[0]}, {cost[1]}")
        limits = U64(cost[1]), ctypes.c_size_t(cost[0] << 20)
        return call("crypto_pwhash", 32, U64(32), passcode, U64(len(passcode)), step("salt", salt), *limits, 2)
    return None


def open_keystore(directory, credential):
    """Returns the vault's id, and its accounts' records with their keys."""
    sectors, file = (directory / "effaceable").read_bytes(), (directory / "keystore").read_bytes()
    (secret,) = {sectors[start : start + 32] for start in range(0, 8192, 512)} - {bytes(32)}
    assert file[:11] in (b"vaultctl\0\1\1", b"vaultctl\0\2\1", b"vaultctl\0\3\1")
    header, sealed = file[:27], file[27:]
    if header[9] >= 2:
        copy = Fields(file[27:])
        sealed = copy.bytes()
        assert copy.raw(16) == short_hash(header + counted(sealed)) and file == 2 * file[: len(file) // 2]
    key = derive(step("effaceable secret", secret), "keystore")
    step("keystore", file)
    body = Fields(unseal(step("keystore key", key), sealed, header))
    vault, _, generation, _, _ = body.raw(16), body.int(8), body.raw(8), body.raw(16), body.int(8)
    slots = body.list(lambda: read_slot(body))
    body.list(lambda: (body.text(), body.text()))
    masters, class_keys, _ = body.list(body.bytes), body.list(body.bytes), body.list(body.bytes)
    above = body.so_far()

    for (cost, salt), box in zip(slots, masters, strict=True):
        if found := material(credential, cost, salt):
            private = step("slot key", derive(step("material", found), "slot", salt))
            try:
                master = step("master key", unbox(private, box, place("master key") + vault + generation))
                break
            except ValueError:
                continue
    else:
        sys.exit("the credential opens no slot")
    unseal(derive(master, "roster"), body.bytes(), place("roster") + above)

    def read_record():
        start = body.offset
        record = {"id": body.raw(16), "name": body.text()}
        which = {1: 0, 2: 0, 3: 1, 4: 2, 5: None}[body.int(1)]
        _, _, record["generation"], _, _, _ = [body.int(size) for size in (1, 8, 8, 8, 8)] + [body.bytes()]
        above = body.so_far()[start:]
        if which is None:
            class_key = derive(master, "presence")
        else:
            data = place("class key") + vault + generation + number(which, 1)
            class_key = step(f"class key {which}", unseal(derive(master, "class keys"), class_keys[which], data))
        for kind, sealed in zip(("database key", "file key", "inbox mac key"), body.list(body.bytes)):
            record[kind] = step(kind, unseal(class_key, sealed, place(kind) + vault + above))
        return record

    records = body.list(read_record)
    body.end()
    return vault, records


class Account:
    def __init__(self, directory, vault, record, device):
        self.vault, self.record, self.device = vault, record, device
        self.id, self.key, self.generation = record["id"], record["database key"], record["generation"]
        self.directory = directory / "accounts" / self.id.hex()
        self.database = self.open_database()
        self.settings = dict(self.database.execute("SELECT key, value FROM settings"))
        self.check_digest()

    def open_database(self):
        file = (self.directory / f"{self.generation}.db").read_bytes()
        key = step("page key", derive(self.key, "pages"))
        data = place("page") + self.vault + self.id + number(self.generation, 8)
        step("AD of page 1", data + number(1, 4))

        def page(p):
            return unseal(key, file[4096 * (p - 1) : 4096 * p], data + number(p, 4)) + bytes(40)

        plain = b"".join(page(p + 1) for p in range(int.from_bytes(page(1)[28:32])))
        database = sqlite3.connect(":memory:")
        database.deserialize(plain[:72] + bytes(16) + plain[88:])
        return database

    def check_digest(self):
        key, total = derive(self.key, "digest"), 0
        versions = "number, created, ifnull(expires, -1), size, flags, algorithm, generation, name, id, parents"
        tables = [
            f"{versions}, ifnull(blob, x''), key, body FROM versions",
            "number, created, removal, name, id, parents FROM past",
            "key, value FROM settings WHERE key != CAST('digest' AS BLOB)",
        ]
        if self.database.execute("SELECT 1 FROM sqlite_master WHERE name = 'trash'").fetchone():
            tables.append(f"entry, removed, until, origin, NULL, {versions}, ifnull(blob, x''), key, body FROM trash")
        for kind, table in enumerate(tables, 1):
            for row in self.database.execute("SELECT " + table):
                # NULL stands for the byte that starts a version.
                columns = b"".join(
                    number(x, 8) if isinstance(x, int) else b"\1" if x is None else counted(x) for x in row
                )
                total += int.from_bytes(hashlib.blake2b(number(kind, 1) + columns, key=key, digest_size=16).digest())
        assert step("row digest", number(total % 2**128, 16)) == self.settings.get(b"digest", bytes(16))

    def device_key(self, label):
        return derive(self.device, label, self.vault)

    def content(self, key, body, blob):
        body = Fields(unseal(key, body, place("body")))
        fields = dict(body.list(lambda: (body.text(), body.text())))
        value = body.data[body.offset :]
        if blob:
            file = (self.directory / "blobs" / blob.hex()).read_bytes()
            assert file[:11] == b"vaultblb\0\1\2"
            key, starts = derive(key, "blob", file[11:43]), range(43, len(file), 65552)
            for index, start in enumerate(starts):
                nonce = number(index, 11) + number(start == starts[-1], 1)
                value += decrypt("chacha20poly1305", key, file[start : start + 65552], b"", nonce)
        step("fields", json.dumps(fields))
        step("value", value.decode(errors="replace"))
        return {"fields": fields, "value": base64.b64encode(value).decode()}

    def items(self):
        items = {}
        query = "SELECT name, max(number), id, flags, expires, blob, key, body FROM versions GROUP BY name"
        for name, _, version, flags, expires, blob, key, body in self.database.execute(query):
            heads = Fields(self.settings.get(b"heads/" + name, bytes(12)))
            *_, rivals = [[heads.raw(size) for _ in range(heads.int(4))] for size in (16, 8, 8)]
            if rivals:
                items[name.decode()] = {"conflict": [int.from_bytes(rival) for rival in rivals]}
            elif expires is None or expires > time.time():
                for label, value in {
                    "name": name.decode(),
                    "id": version,
                    "flags": flags,
                    "key": key,
                    "body": body,
                }.items():
                    step(f"row's {label}", value)
                data = place("item key") + self.id + counted(name) + version + number(flags, 8)
                key = unseal(self.record["file key"], key, data)
                if flags & 1:
                    key = unseal(self.device_key("device only"), key, place("device-only item key"))
                items[name.decode()] = self.content(step("item key", key), body, blob)
        for path in sorted(self.directory.glob("inbox/*-*")):
            if b"filed/" + bytes.fromhex(path.name[13:]) not in self.settings:
                self.add_inbox_entry(path, items)
        return items

    def add_inbox_entry(self, path, items):
        file = Fields(path.read_bytes())
        assert file.raw(10) == b"vaultinb\0\1"
        box, sealed = file.bytes(), file.bytes()
        data = place("inbox entry") + self.id + number(self.generation, 8) + counted(path.name.encode())
        assert hmac.digest(self.record["inbox mac key"], data + file.so_far(), "sha256") == file.raw(32)
        key = unbox(derive(self.key, "inbox"), box, data)
        entry = Fields(unseal(key, sealed, data))
        name, _, _, _ = entry.text(), entry.int(8), entry.int(8), entry.int(4)
        removed, inherits, _, is_blob = entry.list(entry.text), entry.int(1), entry.int(8), entry.int(1)
        body, item_key, device_key = entry.bytes(), entry.bytes(), entry.bytes()
        entry.end()
        if item_key:
            key = unseal(key, item_key, place("inbox item key"))
        else:
            key = unseal(self.device_key("device only"), device_key, place("device-only item key"))
        item = self.content(key, body, is_blob and bytes.fromhex(path.name[13:]))
        earlier = items.get(name, {}).get("fields", {}) if inherits else {}
        item["fields"] = {key: value for key, value in earlier.items() if key not in removed} | item["fields"]
        items[name] = item

    def log(self):
        path = self.directory / f"{self.generation}.log"
        file, previous, entries = Fields(path.read_bytes() if path.exists() else b""), bytes(16), []
        while (offset := file.offset) < len(file.data):
            sealed = file.bytes()
            assert file.int(4) == len(sealed)
            entry = Fields(unseal(derive(self.key, "log"), sealed, place("log") + self.id + number(offset, 8)))
            follows_gap, _, link = entry.int(1), entry.int(8), entry.raw(16)
            assert follows_gap or link == previous
            _, _, _, _, _, command = entry.bytes(), entry.int(8), entry.int(4), entry.int(1), entry.text(), entry.text()
            entries.append({"command": command, "action": entry.int(1), "names": entry.list(entry.text)})
            entry.int(8)
            entry.end()
            previous = short_hash(entry.data[1:])
        return entries

    def remote(self):
        if b"sync/state/remote" not in self.settings:
            return None
        fields = Fields(self.settings[b"sync/state/remote"])
        sync_format = fields.int(1)
        assert sync_format in (1, 2)
        remote = {name: fields.text() for name in ("url", "endpoint", "region", "authority")}
        fields.list(fields.text)
        if sealed := fields.bytes():
            kept = Fields(unseal(self.device_key("store credentials"), sealed, place("store credentials") + self.id))
            remote["credentials"] = [kept.text(), kept.bytes().decode(), kept.text()]
            kept.end()
        fields.raw(16 + 32 + 32 + 16 + 1 + 4)
        if sync_format == 2:
            fields.list(lambda: fields.raw(8 + 32))
        fields.end()
        queue = sorted(key[7:] for key in self.settings if key.startswith(b"queued/"))
        remote["queued"] = [["value", "removal"][key[0]] + " " + key[1:-9].decode() for key in queue]
        return remote | {"outgoing": int.from_bytes(self.settings.get(b"sync/state/outgoing", b"")[:4])}

    def policy(self):
        fields = Fields(self.settings.get(b"standing", b"\1" + bytes(4)))
        assert fields.int(1) == 1
        return json.loads(fields.bytes() or "null")

    def sign_in(self):
        if b"sign-in" not in self.settings:
            return None
        data = place("sign-in") + counted(self.record["name"].encode())
        f = Fields(unseal(self.device_key("sign-in"), self.settings[b"sign-in"], data))
        assert f.int(1) == 1

        def provider():
            found = [f.text(), f.text(), f.opt(f.text)]
            f.opt(lambda: f.int(1)), f.list(f.text), f.int(1), [f.opt(f.text) for _ in range(4)], f.list(f.text)
            return found

        def access_token():
            return (f.text(), f.int(8), f.bytes(), f.int(8), f.opt(lambda: f.int(4)))[0]

        return {"provider": f.opt(provider), "access": f.opt(access_token), "refresh": f.opt(f.text)}


def main(directory, credential, device=None):
    vault, records = open_keystore(Path(directory), Path(credential).read_text())
    device = device and Path(device).read_bytes()[11:43]
    parts = "items", "log", "remote", "policy", "sign_in"
    accounts = {record["name"]: Account(Path(directory), vault, record, device) for record in records}
    return {name: {part: getattr(account, part)() for part in parts} for name, account in accounts.items()}


if sys.argv[1] == "--trace":
    main(*sys.argv[2:])
    for label, value in steps:
        for start in range(0, len(value), 96):
            print(f"{'' if start else label:19}{value[start : start + 96]}")
else:
    print(json.dumps(main(*sys.argv[1:])))
