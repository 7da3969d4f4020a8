"""Check answers over HTTP, with the routes of lettucedetect 0.2.3 and more.

With LETTUCEDETECT_API_KEY set, every route but /health needs it as a bearer token. LETTUCEDETECT_MODEL and
LETTUCEDETECT_METHOD are the defaults of --model and --method. --max-chars limits the passages together, the
question, the answer, a text to redact or restore, and a vault's values together. /docs shows the routes.
"""

import argparse
import os

from lettucedetect import checks
from lettucedetect.cli import options as shared
from lettucedetect.cli.options import count, flag
from lettucedetect.cli.terminal import say


def port(text: str) -> int:
    """Read a port number from a flag."""
    if not 0 <= int(text) < 2**16:
        raise ValueError(text)
    return int(text)


_FLAGS = {
    "--host": flag(
        "the address to listen on (default: 127.0.0.1, so this machine alone)", default="127.0.0.1"
    ),
    "--port": flag("the port to listen on; 0 takes a free one (default: 8000)", port, default=8000),
    "--max-queue": flag("refuse a request with 429 when this many wait (default: 256)", count),
    "--max-body-bytes": flag("refuse a larger request with 413 (default: 1000000)", count, default=1_000_000),
    "--max-passages": flag("refuse more passages or messages with 422 (default: 1000)", count),
    "--redact-model": flag("serve /v1/redact with this tagger", metavar="MODEL"),
    "--redact-rules": flag("add the redaction rules to that tagger", bool),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the server's flags and the detector's."""
    shared.add_flags(parser, _FLAGS)
    shared.add_detector(parser)
    method = os.environ.get("LETTUCEDETECT_METHOD") or "transformer"
    parser.set_defaults(model=os.environ.get("LETTUCEDETECT_MODEL"), method=method)


def run(options: argparse.Namespace) -> int:
    """Take the port, load the models, and serve until a signal comes. Return the exit code."""
    checks.one_of("LETTUCEDETECT_METHOD", options.method, ("transformer", "llm"))
    arguments = shared.detector_arguments(options)
    key = os.environ.get("LETTUCEDETECT_API_KEY", "").strip()
    if options.redact_rules and not options.redact_model:
        raise argparse.ArgumentError(None, "--redact-rules needs --redact-model")
    for module in ("fastapi", "prometheus_client", "uvicorn"):
        checks.extra(module, "serve")
    from lettucedetect.serving import server

    with server.bind(options.host, options.port) as bound:
        if not key and not server.is_local(bound):
            say(
                f"warning: anyone who can reach {options.host} can use this server; set LETTUCEDETECT_API_KEY"
            )
        from lettucedetect.models.inference import HallucinationDetector
        from lettucedetect.redaction.redactor import Redactor
        from lettucedetect.serving.app import MAX_PASSAGES, make_app
        from lettucedetect.serving.detector import MAX_QUEUE, AsyncDetector

        detector = HallucinationDetector(**arguments)
        redactor = None
        if options.redact_model:
            place = {name: arguments[name] for name in ("device", "cache_dir") if name in arguments}
            redactor = Redactor(options.redact_model, rules=bool(options.redact_rules), **place)
        guard = AsyncDetector(detector, max_queue=options.max_queue or MAX_QUEUE)
        max_passages = options.max_passages or MAX_PASSAGES
        app = make_app(guard, redactor, key, options.max_body_bytes, options.min_confidence, max_passages)
        server.listen(bound)
        say(f"Serving on {server.url_of(bound)}")
        server.serve(app, bound)
    return 0
