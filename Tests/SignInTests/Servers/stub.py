"""Replies that neither real server can give, TLS that no client should accept, and a proxy."""

import collections
import contextlib
import http.server
import json
import select
import socket
import ssl
import threading
import warnings


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.tls = tls
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, address):
        # Clients are meant to hang up on some of these servers.
        with contextlib.suppress(OSError), self.secured(request) as connection:
            super().finish_request(connection, address)

    def secured(self, request):
        return self.tls.wrap_socket(request, server_side=True) if self.tls else request


class Handler(http.server.BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()

    def reply(self, status, body="", headers=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body.encode()), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def tls(name, is_obsolete=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.crt", f"{name}.key")
    if is_obsolete:
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    return context


class Stub:
    """Each path gives the replies that a test queued for it, and repeats the last."""

    def __init__(self):
        self.replies = {}
        self.log = collections.defaultdict(list)
        self.released = collections.defaultdict(threading.Event)
        stub = self

        class Scripted(Handler):
            def do_POST(self):
                queue = stub.replies.get(self.path, [{"status": 404}])
                reply = queue.pop(0) if len(queue) > 1 else queue[0]
                released = stub.released[self.path]
                stub.log[self.path].append(f"{self.headers}{self.body()}")
                if reply.get("held"):
                    released.wait()
                if reply["status"]:
                    self.reply(reply["status"], reply.get("body", "") * reply.get("times", 1), reply.get("headers"))

            do_GET = do_POST

        kinds = {name: tls(name) for name in ("good", "expired", "misnamed")}
        kinds |= {"obsolete": tls("good", is_obsolete=True), "plain": None}
        self.addresses = {name: Server(Scripted, context).address for name, context in kinds.items()}

    def queue(self, path, replies):
        self.replies[path] = json.loads(replies)

    def requests(self, path):
        return self.log[path]

    def release(self, path):
        self.released[path].set()


class Proxy:
    """Tunnels to one of our own servers, and to nothing else."""

    def __init__(self, target=None):
        self.log = []
        proxy = self

        class Tunnel(Handler):
            def do_CONNECT(self):
                proxy.log.append(self.path)
                if f"https://{self.path}" != target:
                    return self.reply(503)
                with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as server:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    other = {server: self.connection, self.connection: server}
                    while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[source].sendall(data)

        self.address = Server(Tunnel).address

    def tunnels(self):
        return len(self.log)
