"""Runs every server on loopback until standard input ends, and then removes the working directory.

It prints their addresses as one line of JSON. A test then calls `method` of a server by posting a JSON array of
arguments to CONTROL/server/method.
"""

import contextlib
import json
import os
import shutil
import sys
import traceback

import certificates
from glewlwyd import Glewlwyd
from stub import Handler, Proxy, Server, Stub
from toolkit import Toolkit


def serve(glewlwyd_root, cleanup):
    pin = certificates.create()
    stub = Stub()
    servers = {
        "stub": stub,
        "proxy": Proxy(stub.addresses["good"]),
        "glewlwyd": Glewlwyd(glewlwyd_root, cleanup),
        "toolkit": Toolkit(),
    }

    class Control(Handler):
        def do_POST(self):
            _, server, method = self.path.split("/")
            try:
                self.reply(200, json.dumps(getattr(servers[server], method)(*json.loads(self.body()))))
            except Exception:  # noqa: BLE001 (the test that asked reports it)
                self.reply(500, traceback.format_exc())

    addresses = {
        "control": Server(Control).address,
        "proxy": servers["proxy"].address,
        "blockade": Proxy().address,
        **{name: servers[name].issuer for name in ("glewlwyd", "toolkit")},
        **stub.addresses,
    }
    print(json.dumps({"pin": pin, **addresses}), flush=True)
    sys.stdin.read()


def main(glewlwyd_root, directory):
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
            os.chdir(directory)
            serve(glewlwyd_root, cleanup)
    except Exception:  # noqa: BLE001 (cheroot's workers would keep a failed process alive)
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
