"""Sends the Secret Service what sd-bus will not write, and prints how each message is answered."""

from jeepney import DBusAddress, Endianness, HeaderFields, new_method_call
from jeepney.io.blocking import open_dbus_connection

ROOT = "/org/freedesktop/secrets"
bus = open_dbus_connection()


def message(path, method, signature, *arguments):
    call = new_method_call(DBusAddress(ROOT + path, "org.freedesktop.secrets"), method, signature, arguments)
    call.header.endianness = Endianness.big
    return call


def ask(subject, *call):
    reply = bus.send_and_get_reply(message(*call))
    print(f"{subject}: {reply.header.fields.get(HeaderFields.error_name, 'done').split('.')[-1]}")
    return reply.body


session = ask("big-endian, with no interface", "", "OpenSession", "sv", "plain", ("s", ""))[1]
item = ask(
    "big-endian bytes", "/aliases/default", "CreateItem", "a{sv}(oayays)b", {}, (session, b"", b"odd", ""), True
)[0]
print(ask("read back", item.removeprefix(ROOT), "GetSecret", "o", session)[0][2].decode())
ask("big-endian and huge", "", "OpenSession", "sv", "plain", ("ay", bytes(3 << 20)))
ask("a noncharacter", "", "SearchItems", "a{ss}", {"a": "\uffff"})
ask("every basic type", "", "OpenSession", "sv", "plain", ("(ynqixdg)", (1, 2, 3, 4, 5, 6.0, "s")))
bus.send(message("/a" * (1 << 20), "Close", ""))
ask("after a huge header", "", "ReadAlias", "s", "default")
