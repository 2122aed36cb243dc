"""llama.cpp's server on loopback, with a tiny model converted to GGUF. Needs the `llama` dependency group."""

import json
from pathlib import Path

from tests.support import installers
from tests.support.services import Service, http_get

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 4096


class Llama(Service):
    @property
    def judge(self):
        return {"model": "openai/smollm2", "api_base": f"http://{self.address}/v1", "timeout": 600}

    def command(self):
        model = installers.install_once("smollm2", _convert, f"{MODEL} Q8_0") / "model.gguf"
        server = installers.conda("llama-server", "llama.cpp * cpu*")
        limits = ["--ctx-size", WINDOW, "--parallel", 1, "--threads", 1]
        return [server, "--model", model, "--host", "127.0.0.1", "--port", self.port, "--offline", *limits]

    def answers(self):
        return http_get(f"http://{self.address}/health")


def _convert(folder):
    """llama.cpp's own converter needs PyTorch. For a Llama model, gguf's writer is enough."""
    import gguf
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file

    source = Path(snapshot_download(MODEL, allow_patterns=["model.safetensors", "config.json", "tokenizer*.json"]))
    config, tokenizer = (json.loads((source / name).read_bytes()) for name in ("config.json", "tokenizer.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in vocabulary])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):
            # The two libraries pair up the rotary dimensions differently.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 else "F32"]
        packed = gguf.quantize(tensor.astype("float32"), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), packed, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
