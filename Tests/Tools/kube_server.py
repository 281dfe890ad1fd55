"""As much of a Kubernetes API server as docs/recipes.md needs, over TLS on loopback.

It refuses any request without the bearer token in $TOKEN. It prints its address, then the data of each Secret that it is
sent, and ends with its input.

    kube_server.py CERTIFICATE KEY
"""

import base64
import http.server
import json
import os
import ssl
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(b'{"gitVersion": "stub"}\n', "application/json")

    def do_POST(self):
        body, kind = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Content-Type"]
        # A newer kubectl sends protobuf, which holds the values as they are.
        values = map(base64.b64decode, json.loads(body)["data"].values()) if "json" in kind else [body]
        print(*values, flush=True)
        self.reply(body, kind)

    def reply(self, body, kind):
        if self.headers["Authorization"] != "Bearer " + os.environ["TOKEN"]:
            return self.send_error(401)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:])
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"https://127.0.0.1:{server.server_port}", flush=True)
sys.stdin.read()
