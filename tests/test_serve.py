"""A real server process, over loopback."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from lettucedetect.serving import server as sockets
from tests.served import serving, until

SPANS = "/v1/lettucedetect/spans"
KEY = {"Authorization": "Bearer sesame"}


def ask(answer, **more):
    return {"contexts": ["The sky is blue."], "question": "why", "answer": answer, **more}


def client_of(server, **options):
    limits = httpx.Limits(keepalive_expiry=1)  # This server closes an idle connection after 2 seconds.
    return httpx.Client(base_url=server.url, trust_env=False, timeout=120, limits=limits, **options)


@pytest.fixture(scope="module")
def running():
    flags = (
        "--redact-model",
        "tagger",
        "--max-body-bytes",
        "20000",
        "--max-chars",
        "5000",
        "--max-length",
        "512",
        "--rules",
    )
    with serving(*flags, LETTUCEDETECT_MODEL="spy", LETTUCEDETECT_API_KEY="sesame") as server:
        yield server
        assert not any(word in server.log.read_text() for word in ("cafe", "secret", "Traceback"))


@pytest.fixture
def client(running):
    with client_of(running, headers=KEY) as connected:
        yield connected


def test_the_routes(client, running):
    assert running.url.startswith("http://127.0.0.1:")
    span = {"start": 3, "end": 6, "text": "red", "hallucination_score": pytest.approx(0.9)}
    assert client.post(SPANS, json=ask("is red")).json() == {"predictions": [span]}
    tokens = client.post("/v1/lettucedetect/token", json=ask("is red")).json()["predictions"]
    assert (len(tokens), tokens[1]) == (3, {"token": "red", "hallucination_score": pytest.approx(0.9)})
    (sentence,) = client.post("/v1/lettucedetect/sentences", json=ask("The sky is red.")).json()[
        "predictions"
    ]
    assert (sentence["flagged"], sentence["evidence"][0]["text"]) == (True, "The sky is blue.")
    assert client.post("/v1/redact", json={"text": "hi bob"}).json()["redacted_text"] == "hi <PRIVATE_PERSON>"
    assert "context is empty" in client.post(SPANS, json=ask("is", contexts=[])).json()["warnings"][0]
    assert client.get("/docs").status_code == 200
    client.get("/secret?q=secret")
    metrics = client.get("/metrics").text
    assert f'lettucedetect_requests_total{{route="{SPANS}",status="200"}}' in metrics
    assert 'request_seconds_bucket{le="120.0"' in metrics
    assert "secret" not in metrics


def test_every_route_but_health_needs_the_key(running):
    with client_of(running) as client:
        assert client.get("/health").status_code == client.head("/health").status_code == 200
        for header in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": b"Bearer \xe9"}):
            for path in (SPANS, "/v1/redact", "/v1/restore", "/metrics", "/docs", "/openapi.json"):
                assert (
                    client.request("POST" if "v1" in path else "GET", path, headers=header).status_code == 401
                )


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"answer": "secret"}, "contexts"),
        (ask(None), "answer"),
        (ask("secret", contexts="secret"), "contexts"),
        (ask("secret", question=3), "question"),
        (ask("secret" * 900), "answer"),
        (ask("secret", contexts=["x" * 3000] * 2), "contexts"),
        (ask("a " * 2000, contexts=["a " * 2000]), "contexts"),
        ({"contexts": ["secret"]}, "answer"),
        (ask("secret", contexts=[1]), "contexts"),
        (ask("secret", contexts=[""] * 1001), "contexts"),
        (ask("secret", contexts=[1] * 6000), "contexts"),
        (ask("secret", contexts=[{"order": "secret" * 900}]), "contexts"),
        (ask("secret", question=[1] * 1001), "question"),
        (ask("secret", threshold=1.5), "threshold"),
        (ask("secret", min_confidence="secret"), "min_confidence"),
        (ask("secret", messages=[{"role": "user", "content": "secret"}]), "question"),
        ({"messages": [{"role": "user", "content": "secret"}]}, "messages"),
        ({"messages": ["secret"]}, "messages"),
        ({"messages": [1] * 1001}, "messages"),
    ],
)
def test_bad_input_names_its_field_and_is_not_repeated(client, body, field):
    response = client.post(SPANS, json=body)
    assert (response.status_code, response.json()["detail"][0]["loc"][1]) == (422, field)
    assert "secret" not in response.text


def test_a_request_sets_its_threshold_and_hears_of_unknown_fields(client):
    for lenient in ({"threshold": 0.999}, {"min_confidence": 1}):
        assert client.post(SPANS, json=ask("is red", **lenient)).json() == {"predictions": []}
    misspelt = client.post(SPANS, json=ask("is red", treshold=0.999)).json()
    assert misspelt["predictions"]
    assert misspelt["warnings"] == [
        "the field 'treshold' is unknown, and was ignored; the nearest known one is 'threshold'"
    ]
    assert (
        "'valut' is unknown"
        in client.post("/v1/redact", json={"text": "", "valut": True}).json()["warnings"][0]
    )
    assert ["answer is empty" in note for note in client.post(SPANS, json=ask(" ")).json()["warnings"]] == [
        True
    ]


def test_offsets_count_code_points_and_the_schema_says_so(client):
    assert client.post(SPANS, json=ask("😀 red")).json()["predictions"][0]["start"] == 2
    span = client.get("/openapi.json").json()["components"]["schemas"]["Span"]
    assert "code points" in span["properties"]["start"]["description"]


def test_sources_may_be_objects_and_conversations(client):
    def evidence(**body):
        (sentence,) = client.post("/v1/lettucedetect/sentences", json=body).json()["predictions"]
        assert sentence["flagged"]
        return [piece["text"] for piece in sentence["evidence"]]

    answer = "The sky is red."
    earlier = [
        {"role": "system", "content": "The sky is blue."},
        {"role": "assistant", "content": answer},
        {"role": "user", "content": "why"},
    ]
    assert evidence(contexts=[{"sky": "blue"}], answer=answer) == ['"sky": "blue"']
    assert evidence(contexts=[[{"sky": "blue"}]], answer=answer) == ['"sky": "blue"']
    assert evidence(question=earlier, answer=answer) == ["The sky is blue."]
    assert evidence(messages=earlier, answer=answer) == ["The sky is blue."]
    assert evidence(messages=[*earlier, {"role": "assistant", "content": answer}]) == ["The sky is blue."]


def test_the_rules_findings_reach_the_replies(client):
    (span,) = client.post(SPANS, json=ask("The sky is blue.[5]")).json()["predictions"]
    assert (span["text"], span["rule"]) == ("[5]", "citation")
    body = ask("Together they come to $95.", contexts=["The room costs $80. Parking costs $15."])
    (sentence,) = client.post("/v1/lettucedetect/sentences", json=body | {"threshold": 0}).json()[
        "predictions"
    ]
    assert "95" in sentence["working"][0]


def test_the_round_trip_keeps_no_state(client):
    def redact(text, **more):
        return client.post("/v1/redact", json={"text": text, **more}).json()

    first = redact("hi bob", vault=True)
    vault = {"format": 1, "values": {"<PRIVATE_PERSON_1>": "bob"}}
    assert (first["redacted_text"], first["vault"]) == ("hi <PRIVATE_PERSON_1>", vault)
    assert redact("hi", vault=True)["vault"]["values"] == {}
    assert "vault" not in redact("hi bob")
    second = redact("<PRIVATE_PERSON_1> is bob, not BOB", vault=vault, keep_placeholders=True)
    assert second["redacted_text"].startswith(
        "<PRIVATE_PERSON_1> is <PRIVATE_PERSON_1>, not <PRIVATE_PERSON_"
    )

    body = {"text": second["redacted_text"], "vault": second["vault"]}
    assert client.post("/v1/restore", json=body).json() == {"restored_text": "bob is bob, not BOB"}
    body["text"] = "<private_person_1>, <PRIVATE_PERSON_7>"
    restored = client.post("/v1/restore", json=body).json()
    assert restored["restored_text"] == "bob, <PRIVATE_PERSON_7>"
    assert "<PRIVATE_PERSON_7>" in restored["warnings"][0]
    assert client.post("/v1/restore", json=body | {"strict": True}).status_code == 422


@pytest.mark.parametrize("route", ["/v1/redact", "/v1/restore"])
@pytest.mark.parametrize(
    ("text", "vault", "field"),
    [
        ("secret" * 900, {"format": 1, "values": {}}, "text"),
        ("hi", {"format": 1, "values": {"<A_1>": "secret" * 900}}, "vault"),
        ("hi", {"format": 1, "values": {"secret": "secret"}}, "vault"),
        ("hi", {"format": 99, "values": {}}, "vault"),
        ("hi", {"values": ["secret"]}, "vault"),
    ],
    ids=["a long text", "a large vault", "a bad key", "a newer format", "a bad shape"],
)
def test_the_limits_hold_for_redaction_too(client, route, text, vault, field):
    response = client.post(route, json={"text": text, "vault": vault})
    assert (response.status_code, response.json()["detail"][0]["loc"][1]) == (422, field)
    assert "secret" not in response.text


def test_half_sent_headers_are_closed(running):
    with socket.create_connection(("127.0.0.1", httpx.URL(running.url).port), 60) as line:
        line.sendall(f"POST {SPANS} HTTP/1.1\r\nHost: x\r\nAuthoriz".encode())
        assert line.recv(12) == b""


def test_odd_bodies(client):
    def send(content, kind="application/json"):
        return client.post("/v1/lettucedetect/sentences", content=content, headers={"Content-Type": kind})

    assert [send(body).status_code for body in (b"{", b"", b'"\xff"', b"[" * 9000)] == [422, 422, 400, 400]
    assert "Content-Type: application/json" in send(b"{}", "text/plain").text
    assert (
        send(b'{"contexts": ["a"], "answer": "\\ud800 red"}').json()["predictions"][0]["text"] == "\ud800 red"
    )
    assert send(iter([b" " * 9000] * 3)).status_code == 413


def test_a_large_body_is_refused_before_it_is_sent(running):
    with socket.create_connection(("127.0.0.1", httpx.URL(running.url).port), 60) as line:
        line.sendall(f"POST {SPANS} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer sesame\r\n".encode())
        line.sendall(b"Content-Length: 20001\r\n\r\n")
        assert line.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(("answer", "cause"), [("bob", "NaN"), ("cafe", "ValueError")])
def test_a_failed_row_is_never_an_empty_list(client, answer, cause):
    response = client.post(SPANS, json=ask(answer))
    assert (response.status_code, cause in response.json()["detail"]) == (500, True)


def test_schemathesis_finds_no_fault(running, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    flags = ["-H", "Authorization: Bearer sesame", "--checks", checks, "--max-examples", "25", "--seed", "0"]
    command = [
        sys.executable,
        "-c",
        "from schemathesis.cli import schemathesis as main; main()",
        "run",
        *flags,
    ]
    done = subprocess.run(
        [*command, f"{running.url}/openapi.json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_a_full_queue_a_client_that_leaves_and_sigterm():
    with (
        serving("--model", "spy", "--max-queue", "2") as server,
        client_of(server) as client,
        ThreadPoolExecutor() as pool,
    ):

        def waiting(count):
            until(lambda: f'queue_depth{{model="detector"}} {count}.0' in client.get("/metrics").text)

        assert "--redact-model" in client.post("/v1/redact", json={"text": "bob"}).json()["detail"]
        growing = {"text": "<A_1>" * 50_000, "vault": {"format": 1, "values": {"<A_1>": "x" * 500_000}}}
        assert (
            "would have 25,000,000,000" in client.post("/v1/restore", json=growing).json()["detail"][0]["msg"]
        )
        accepted = [pool.submit(client.post, SPANS, json=ask("green red"))]
        until(server.busy.exists)
        with pytest.raises(httpx.ReadTimeout):
            client.post(SPANS, json=ask("red"), timeout=httpx.Timeout(60, read=0.3))
        waiting(0)
        accepted += [pool.submit(client.post, SPANS, json=ask("red")) for _ in range(2)]
        waiting(2)
        refused = client.post(SPANS, json=ask("red"))
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")

        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(httpx.TransportError):
            waiting(0)
        server.release.touch()
        assert [sent.result().json()["predictions"][0]["text"] for sent in accepted] == ["red"] * 3
        assert server.process.wait(60) == 0


def test_a_taken_port_is_named_before_a_model_loads(cli, loaded):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--port", taken.getsockname()[1])
    assert (done.code, "cannot listen on 127.0.0.1" in done.err, loaded.called) == (1, True, False)


def test_a_port_is_taken_while_its_server_still_loads():
    with sockets.bind("127.0.0.1", 0) as loading, pytest.raises(OSError, match="cannot listen"):
        sockets.bind(*loading.getsockname())


def test_a_restart_does_not_wait_for_old_connections():
    with sockets.bind("127.0.0.1", 0) as first:
        sockets.listen(first)
        address = first.getsockname()
        with socket.create_connection(address, 60) as line:
            first.accept()[0].close()
            assert line.recv(1) == b""
    with sockets.bind(*address) as second:
        sockets.listen(second)
        assert second.getsockname() == address


def test_windows_gets_its_port_exclusively(mocker):
    mocker.patch.object(sockets, "sys", platform="win32")
    fake = mocker.patch.object(sockets, "socket")
    fake.getaddrinfo.return_value = [(0, 0, 0, "", ("127.0.0.1", 8000))]
    bound = sockets.bind("127.0.0.1", 8000)
    sockets.listen(bound)
    bound.setsockopt.assert_called_once_with(fake.SOL_SOCKET, fake.SO_EXCLUSIVEADDRUSE, 1)


@pytest.mark.parametrize(
    ("host", "key", "warned"), [("0.0.0.0", "", True), ("0.0.0.0", "k", False), ("localhost", "", False)]
)
def test_another_host_without_a_key_gets_a_warning(cli, loaded, monkeypatch, host, key, warned):
    monkeypatch.setenv("LETTUCEDETECT_API_KEY", key)
    loaded.side_effect = OSError("no model")  # So it never listens.
    assert ("set LETTUCEDETECT_API_KEY" in cli("serve", "--host", host, "--port", 0).err) == warned
