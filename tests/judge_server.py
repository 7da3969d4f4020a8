"""A scripted OpenAI-compatible server on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def listing(*items):
    return json.dumps({"hallucination_list": items})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request["key"] = self.headers["Authorization"].removeprefix("Bearer ")
        request["path"], request["headers"] = self.path, self.headers
        self.server.requests.append(request)
        reply = self.server.reply(
            request["messages"][-1]["content"].split("<answer>\n")[-1].split("\n</answer>")[0]
        )
        if isinstance(reply, int):
            status, body = reply, {"error": {"message": f"refused for {request['key']}"}}
        elif isinstance(reply, tuple):
            status, body = reply
        else:
            status, body = (
                200,
                {"choices": [{"index": 0, "message": {"role": "assistant", "content": reply}}]},
            )
        with suppress(ConnectionError):  # The client may have timed out.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass


class JudgeServer(ThreadingHTTPServer):
    """``reply`` maps the answer under judgement to the reply's text, an HTTP status, or (status, body)."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.reply = lambda answer: listing(answer.split()[-1])

    def script(self, *replies):
        waiting = list(replies)
        self.reply = lambda answer: waiting.pop(0)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
