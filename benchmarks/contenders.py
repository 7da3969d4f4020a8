"""The detectors that detection.py times. It also runs under lettucedetect 0.2.3's interpreter."""

import os
import sys
from collections.abc import Callable, Collection
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer
from turns import serve

Pairs = list[tuple[str, str]]
Scorer = Callable[[Pairs], list[list[float]]]

PRECISIONS = ("fp32", "auto", "int8", "bf16", "fp16")
RUNTIMES = ("onnxruntime", "onnxruntime-int8", "openvino", "openvino-bf16", "openvino-int8")
NAMES = (*PRECISIONS, "auto-once", "single", "padded", "sorted", "sorted-bf16", *RUNTIMES)
WARM_UP = [("The ferry leaves at nine.", "It leaves at ten.")] * 2

# These runtimes report their use unless told not to, or unless this import fails.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "NNCF_CI": "1"}
sys.modules["openvino_telemetry"] = None


def detector_scorer(name: str, folder: str, device: str) -> Scorer:
    """This package, or 0.2.3 when run by its interpreter."""
    from lettucedetect import HallucinationDetector

    precision = name.removesuffix("-once")
    options = {"precision": precision} if precision in PRECISIONS else {}
    detector = HallucinationDetector("transformer", model_path=folder, device=device, **options)
    if name == "auto-once":
        detector.model.config.read_once = True

    def score(pairs: Pairs) -> list[list[float]]:
        if name == "single":
            results = [detector.predict_prompt(*pair) for pair in pairs]
        else:
            results = detector.predict_prompt_batch([p for p, _ in pairs], [a for _, a in pairs])
        return [[token["prob"] for token in tokens] for tokens in results]

    return score


def stock_scorer(name: str, folder: str, device: str) -> Scorer:
    """The stock model or its export. Runtimes get short rows in sorted batches, and long ones alone."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    forward = stock_forward(name, folder, device)

    @torch.inference_mode()
    def score(pairs: Pairs) -> list[list[float]]:
        rows = tokenizer([p for p, _ in pairs], [a for _, a in pairs])
        order = list(range(len(pairs)))
        if name != "padded":
            order.sort(key=lambda i: -len(rows.input_ids[i]))
        results: list[list[float]] = [[] for _ in pairs]
        while order:
            size = 1 if name == "loop" else 16
            size = max(1, 512 // len(rows.input_ids[order[0]])) if name in RUNTIMES else size
            group, order = order[:size], order[size:]
            batch = tokenizer.pad({"input_ids": [rows.input_ids[i] for i in group]}, return_tensors="pt")
            logits = torch.as_tensor(forward(batch.input_ids, batch.attention_mask))
            for i, probs in zip(group, logits.float().softmax(-1)[..., 1].cpu(), strict=True):
                results[i] = probs[rows.sequence_ids(i).index(1) : len(rows.input_ids[i])].tolist()
        return results

    return score


def stock_forward(name: str, folder: str, device: str) -> Callable[[torch.Tensor, torch.Tensor], Any]:
    if name.startswith("onnxruntime"):
        import onnxruntime

        session = onnxruntime.InferenceSession(f"{folder}/{'int8' if 'int8' in name else 'model'}.onnx")
        return lambda ids, mask: session.run(
            None, {"input_ids": ids.numpy(), "attention_mask": mask.numpy()}
        )[0]
    if name.startswith("openvino"):
        import openvino

        path = f"{folder}/int8.xml" if "int8" in name else f"{folder}/model.onnx"
        # Beside int8, it picks the fastest float type for itself.
        hint = {} if "int8" in name else {"INFERENCE_PRECISION_HINT": "bf16" if "bf16" in name else "f32"}
        compiled = openvino.compile_model(path, "CPU", hint)
        return lambda ids, mask: compiled([ids.numpy(), mask.numpy()])[0]
    dtype = torch.bfloat16 if name.endswith("bf16") else torch.float32
    model = AutoModelForTokenClassification.from_pretrained(folder, dtype=dtype, attn_implementation="sdpa")
    model.to(device)
    return lambda ids, mask: model(input_ids=ids.to(device), attention_mask=mask.to(device)).logits


def export(folder: str, names: Collection[str], calibration: Pairs) -> None:
    """Write the files that those contenders load, with each runtime's own quantiser."""
    if not set(RUNTIMES) & set(names):
        return
    model = AutoModelForTokenClassification.from_pretrained(folder, attn_implementation="sdpa")
    inputs = {
        "input_ids": torch.full((2, 200), 10),
        "attention_mask": (torch.arange(200) < 190).long().repeat(2, 1),
    }
    path, axes = f"{folder}/model.onnx", {name: {0: "rows", 1: "tokens"} for name in inputs}
    torch.onnx.export(
        model, (), path, kwargs=inputs, input_names=list(inputs), dynamic_axes=axes, dynamo=False
    )
    if "onnxruntime-int8" in names:
        from onnxruntime.quantization import quantize_dynamic

        has_vnni = any(map(torch.cpu.get_capabilities().get, ("avx_vnni", "avx512_vnni")))
        options = {"op_types_to_quantize": ["MatMul"], "per_channel": True, "reduce_range": not has_vnni}
        quantize_dynamic(path, f"{folder}/int8.onnx", **options)
    if "openvino-int8" in names:
        import nncf
        import openvino

        tokenizer = AutoTokenizer.from_pretrained(folder)
        rows = nncf.Dataset([dict(tokenizer([p], [a], return_tensors="np")) for p, a in calibration])
        quantised = nncf.quantize(
            openvino.Core().read_model(path),
            rows,
            subset_size=len(calibration),
            model_type=nncf.ModelType.TRANSFORMER,
        )
        openvino.save_model(quantised, f"{folder}/int8.xml", compress_to_fp16=False)


if __name__ == "__main__":
    name, folder, device = sys.argv[1:]
    scorer = detector_scorer if name in (*PRECISIONS, "auto-once", "single", "0.2.3") else stock_scorer
    serve(lambda: scorer(name, folder, device), WARM_UP, device)
