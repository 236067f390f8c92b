"""Pretrained models that turn text or images into vectors, from the Hugging Face hub or a folder."""

import hashlib
import importlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from surelabel.core.errors import InputError
from surelabel.core.schema import Stored
from surelabel.features import pooling

DEFAULTS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
FOLDER_PREFIX = "sha256:"  # begins the revision of a model in a folder
MODULES = "modules.json"  # a sentence-transformer's parts
STRAY = re.compile(r"\..*|Thumbs\.db|desktop\.ini")  # what file managers leave in a folder
IMAGE_SETTINGS = ("vision_config", "num_channels", "pretrained_cfg")  # only an image model's config has one of these


@dataclass(frozen=True)
class Encoder(Stored):
    """A model at one revision.

    Attributes:
        revision: the hub's commit, or for a folder a hash of its files.
        takes: ``text`` or ``image``.
        pooling: ``own`` is the model's; ``plain`` is what models of format 1 were fitted with.
    """

    name: str
    revision: str
    takes: str
    pooling: str = "plain"

    @classmethod
    def named(cls, name: str | Path) -> "Encoder":
        if Path(name).is_dir():
            name = str(Path(name).resolve())
            revision = _folder_revision(name, "own")
        else:
            name = str(name)
            revision = _hub_revision(name)
        encoder = cls(name, revision, _takes(name, revision), "own")
        _loaded(encoder)  # a model that can't be loaded fails now, before any other work
        return encoder

    def __call__(self, batch: list[Any]) -> np.ndarray:
        """A vector for each text or PIL image."""
        import torch

        pool = pooling.RULES[self.takes, self.pooling]
        with torch.inference_mode():
            model, prepare = _loaded(self)
            return pool(model, prepare, batch).float().cpu().numpy()


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"This encoder needs {name}: install surelabel with its `encoders` extra.") from None


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ImportError, OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(
            f"Can't load the encoder {name!r}. It must be a folder, or a model on the Hugging Face hub, "
            f"with safetensors weights and no code of its own. ({reason})"
        ) from None


def _options(revision: str) -> dict[str, Any]:
    options: dict[str, Any] = {"trust_remote_code": False}
    if not revision.startswith(FOLDER_PREFIX):
        options["revision"] = revision
    return options


def _file_of(name: str, file: str, **options: Any) -> Path | None:
    try:
        return Path(_library("transformers").utils.cached_file(name, file, **options))
    except OSError:
        return None


def _takes(name: str, revision: str) -> str:
    """A static sentence-transformer is a table of words' vectors, which transformers has no settings for."""
    with _loading(name):
        modules = _file_of(name, MODULES, revision=_options(revision).get("revision"))
        if modules and json.loads(modules.read_bytes())[0]["type"].endswith("StaticEmbedding"):
            return "text"
        config = _library("transformers").AutoConfig.from_pretrained(name, **_options(revision))
    return "image" if any(hasattr(config, setting) for setting in IMAGE_SETTINGS) else "text"


def _hub_revision(name: str) -> str:
    with _loading(name):
        file = _file_of(name, MODULES) or _library("transformers").utils.cached_file(name, "config.json")
    return Path(file).parent.name  # the hub's cache keeps each commit in a folder of that name


def _folder_revision(name: str, pooling_rule: str, *, with_strays: bool = False) -> str:
    """A hash of the folder's files that decide the vectors. Models of format 2 were hashed ``with_strays``."""
    patterns = ["*.safetensors"]
    if pooling_rule != "plain":  # the model's own pooling and prompts are in its JSON files and subfolders
        patterns += ["*.json", "[0-9]_*/*.*"]
    digest = hashlib.sha256()
    for path in sorted(path for pattern in patterns for path in Path(name).glob(pattern)):
        if STRAY.fullmatch(path.name) and not with_strays:
            continue
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{FOLDER_PREFIX}{digest.hexdigest()[:40]}"


@lru_cache(maxsize=2)
def _loaded(encoder: Encoder) -> tuple[Any, Any]:
    """The model, on a GPU if there is one, and its tokeniser or image processor."""
    import torch

    name = encoder.name
    options = _options(encoder.revision)
    transformers = _library("transformers")
    revisions = (_folder_revision(name, encoder.pooling, with_strays=each) for each in (False, True))
    if encoder.revision.startswith(FOLDER_PREFIX) and encoder.revision not in revisions:
        raise InputError(f"The encoder in {name} is missing, or has changed since this model was fitted.")
    with _loading(name):
        if encoder.takes == "text" and encoder.pooling == "own":
            load = _library("sentence_transformers").SentenceTransformer
            model = load(name, device="cpu", model_kwargs={"use_safetensors": True}, **options)
            prepare = model.tokenizer
            if not hasattr(prepare, "pad_token"):  # a static model pads nothing, and has no longest text
                return model.eval(), prepare
            model.max_seq_length = min(model.max_seq_length or pooling.MOST_TOKENS, pooling.MOST_TOKENS)
        else:
            from transformers.models.auto.image_processing_auto import AutoImageProcessor

            model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **options)
            kind: Any = AutoImageProcessor if encoder.takes == "image" else transformers.AutoTokenizer
            prepare = kind.from_pretrained(name, **options)
    if encoder.takes == "text":
        prepare.pad_token = prepare.pad_token or prepare.eos_token
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return model.float().eval().to(device), prepare
