"""Pretrained models that turn text or images into vectors, from the Hugging Face hub or a folder."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.schema import Stored

DEFAULTS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
MOST_TOKENS = 256
SAFE: dict[str, Any] = {"trust_remote_code": False}


@dataclass(frozen=True)
class Encoder(Stored):
    """A model at one revision.

    Attributes:
        revision: the hub's commit, or for a folder a hash of its weights.
        takes: ``text`` or ``image``.
    """

    name: str
    revision: str
    takes: str

    @classmethod
    def named(cls, name: str | Path) -> "Encoder":
        name = str(Path(name).resolve()) if Path(name).is_dir() else str(name)
        revision = _folder_revision(name) if Path(name).is_dir() else _hub_revision(name)
        model, _ = _loaded(name, revision)
        return cls(name, revision, "image" if model.main_input_name == "pixel_values" else "text")

    def __call__(self, batch: list[Any]) -> np.ndarray:
        """A vector for each text or PIL image: the mean over a text's tokens, or the model's summary of an image."""
        import torch

        model, prepare = _loaded(self.name, self.revision)
        with torch.inference_mode():
            if self.takes == "image":
                output = model(**prepare(images=batch, return_tensors="pt").to(model.device))
                # A pooler layer may be untrained; a plain average isn't.
                own = hasattr(output, "pooler_output") and not isinstance(
                    getattr(model, "pooler", None), torch.nn.Module
                )
                own |= output.last_hidden_state.ndim == 4
                vectors = output.pooler_output.flatten(1) if own else output.last_hidden_state[:, 0]
            else:
                length = min(MOST_TOKENS, prepare.model_max_length)
                tokens = prepare(batch, padding=True, truncation=True, max_length=length, return_tensors="pt")
                body = model.get_encoder() if model.config.is_encoder_decoder else model
                states = body(**tokens.to(model.device))[0]
                mask = tokens["attention_mask"][..., None]
                vectors = (states * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
        return vectors.float().cpu().numpy()


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise InputError("An encoder needs transformers: install surelabel with its `encoders` extra.") from None
    return transformers


def _unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"Can't load the encoder {name!r}. It must be a folder, or a model on the Hugging Face hub, with safetensors "
        f"weights and no code of its own. ({str(error).strip().splitlines()[0]})"
    )


def _hub_revision(name: str) -> str:
    try:
        config = _transformers().utils.cached_file(name, "config.json")
    except (OSError, ValueError) as error:
        raise error if isinstance(error, InputError) else _unavailable(name, error) from None
    return Path(config).parent.name  # the hub's cache keeps each commit in a folder of that name


def _folder_revision(name: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(name).glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:40]}"


@lru_cache(maxsize=2)
def _loaded(name: str, revision: str) -> tuple[Any, Any]:
    """The model, on a GPU if there is one, and its tokeniser or image processor."""
    import torch

    transformers, local = _transformers(), revision.startswith("sha256:")
    if local and _folder_revision(name) != revision:
        raise InputError(f"The encoder in {name} is missing, or has changed since this model was fitted.")
    options = SAFE if local else SAFE | {"revision": revision}
    try:
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **options).float().eval()
        if model.main_input_name == "pixel_values":
            from transformers.models.auto.image_processing_auto import AutoImageProcessor

            prepare = AutoImageProcessor.from_pretrained(name, **options)
        else:
            prepare = transformers.AutoTokenizer.from_pretrained(name, **options)
            prepare.pad_token = prepare.pad_token or prepare.eos_token
    except (ImportError, OSError, ValueError) as error:
        raise _unavailable(name, error) from None
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), prepare
