"""Real networks that a real runtime gets wrong, for `conform repair goals`."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..cases import Case
from .libraries import first_output, gpt2, hf, llama, text, tokens
from .parts import Network, torch

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def t5_encoder() -> Any:
    return text(hf.T5EncoderModel.from_pretrained("google-t5/t5-small"))


def sentence() -> tuple[Any, Any]:
    tokenizer = hf.AutoTokenizer.from_pretrained("google-t5/t5-small")
    words = "translate English to German: The small boat left the harbour before dawn."
    found = tokenizer(words, padding="max_length", max_length=24, return_tensors="pt")
    return found.input_ids, found.attention_mask


def glpn() -> Any:
    config = hf.GLPNConfig(depths=[1] * 4, hidden_sizes=[8, 16, 20, 32], decoder_hidden_size=16)
    network = hf.GLPNForDepthEstimation(config)
    # Under its own first weights, the depth is the same everywhere.
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.reset_parameters()
    return first_output(network)


def piper() -> Case:
    """It is published only as ONNX, so the outputs are those of ONNX Runtime."""
    path = import_module("huggingface_hub").hf_hub_download("rhasspy/piper-voices", VOICE)
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(path, options)
    feeds = [
        {
            "input": np.random.default_rng(length).integers(3, 60, (1, length)),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),  # noise, length, and the length's noise
        }
        for length in (12, 21)
    ]
    outputs = [session.run(None, feed) for feed in feeds]
    return Case("piper", Path(path).read_bytes(), feeds, outputs)


GOALS: dict[str, Network | Callable[[], Case]] = {
    "gpt2": Network(gpt2, tokens()),
    "llama": Network(llama, tokens()),
    "piper": piper,
    "t5": Network(t5_encoder, [sentence], is_trained=True),
    "glpn": Network(glpn),
}
