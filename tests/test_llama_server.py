"""The judge against a real server and a real, tiny model: llama.cpp on loopback, with SmolLM2."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from lettucedetect import LLMDetector, PredictionError
from tests.served import until

pytestmark = pytest.mark.real_model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROW = ["The shop opens at nine."], "The shop opens at ten."


def convert(target):
    """llama.cpp reads only its own format, and its converter is not packaged."""
    import gguf

    config, tokenizer, settings = (
        json.loads(Path(hf_hub_download(MODEL, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer, heads = gguf.GGUFWriter(target, "llama"), config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config.get("rope_theta") or config["rope_parameters"]["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary, controls = tokenizer["model"]["vocab"], {own["content"] for own in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if own in controls else gguf.TokenType.NORMAL for own in tokens]
    )
    writer.add_token_merges(
        [own if isinstance(own, str) else " ".join(own) for own in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(settings["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # It rotates neighbouring channels, not halves.
            weight = (
                weight.unflatten(0, (-1, 2, config["hidden_size"] // heads // 2))
                .transpose(1, 2)
                .flatten(0, 2)
            )
        weight = weight.half() if weight.ndim > 1 else weight.float()
        writer.add_tensor(names.get_name(name, [".weight"]), weight.numpy())
    for write in writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file:
        write()
    writer.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server")
    convert(model := tmp_path_factory.mktemp("llama") / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = (
        f"--host 127.0.0.1 --port {port} --ctx-size 2048 --parallel 1 --predict 100 --threads 1 --api-key k"
    )
    with subprocess.Popen(["llama-server", "--model", model, *flags.split()]) as process:

        def is_up():
            assert process.poll() is None
            try:
                return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
            except httpx.TransportError:
                return False

        try:
            until(is_up)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture
def judge(url, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    options = {"base_url": url, "api_key": "k", "cache_file": tmp_path / "cache", "zero_shot": True}
    return lambda **changes: LLMDetector("smol", **options | changes)


@pytest.mark.filterwarnings("ignore::lettucedetect.schema.RowWarning")  # So small a model misquotes.
def test_its_reply_follows_our_schema_and_is_cached(judge, mocker):
    detector = judge()
    asked = mocker.spy(detector.client, "complete")
    spans = detector.predict(*ROW)
    assert list(json.loads(asked.spy_return)) == ["hallucination_list"]
    assert all(span["text"] == ROW[1][span["start"] : span["end"]] for span in spans)
    assert (detector.predict(*ROW), asked.call_count) == (spans, 1)


def test_its_refusals_are_errors_with_its_own_reasons(judge):
    with pytest.raises(PredictionError, match="context size"):
        judge().predict(["The shop opens at nine. " * 600], ROW[1])
    with pytest.raises(PredictionError, match="Invalid API Key"):
        judge(api_key="wrong").predict(*ROW)
