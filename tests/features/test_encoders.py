import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from PIL import Image
from sklearn.datasets import load_sample_images
from worlds import articles

import surelabel as sl
from surelabel.core import schema
from surelabel.features.embedding import embed
from surelabel.features.encoders import DEFAULTS, Encoder, _folder_revision

LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = LAYERS | {"image_size": 32, "patch_size": 8}
TOWERS = {"vision_config": VISION, "text_config": LAYERS}
STAGES = {"depths": [1, 1], "hidden_sizes": [8, 16]}
SEGFORMER = STAGES | {"num_encoder_blocks": 2, "sr_ratios": [1, 1], "patch_sizes": [3, 3], "strides": [2, 2]}
PICTURES = [
    Image.fromarray(pixels) for pixels in np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype="u1")
]


def first_token(model, x):
    return model(x).last_hidden_state[:, 0]


def pooled(model, x):
    return model(x).pooler_output.flatten(1)


def unmasked(model, x):
    model.config.mask_ratio = 0.0
    return first_token(model, x)


FAMILIES = {
    "vit": (VISION, first_token),
    "dinov2": (VISION, pooled),
    "swin": ({"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 2}, pooled),
    "resnet": (STAGES | {"embedding_size": 8}, pooled),
    "clip": (TOWERS, lambda model, x: model.visual_projection(pooled(model.vision_model, x))),
    "siglip": (TOWERS, lambda model, x: pooled(model.vision_model, x)),
    "vit_mae": (VISION, unmasked),
    "segformer": (
        SEGFORMER | {"num_attention_heads": [1, 1], "mlp_ratios": [1, 1]},
        lambda model, x: model(x)[0].mean(dim=(2, 3)),
    ),
}


def tiny_vision(family, folder):
    """A saved model with random weights, and the pictures as its input."""
    torch.manual_seed(0)
    model = hf.AutoModel.from_config(hf.AutoConfig.for_model(family, **FAMILIES[family][0])).eval()
    kind = getattr(hf, "ViTImageProcessorPil", None) or hf.ViTImageProcessor  # its name in early transformers 5
    processor = kind(size={"height": 32, "width": 32})
    for part in (model, processor):
        part.save_pretrained(folder)
    return model, processor(images=PICTURES, return_tensors="pt")["pixel_values"]


@pytest.mark.parametrize("family", FAMILIES)
def test_an_image_gets_its_family_s_pooled_output_every_time(family, tmp_path):
    model, x = tiny_vision(family, tmp_path)
    encoder, expected = Encoder.named(tmp_path), FAMILIES[family][1](model, x).detach().numpy()
    assert encoder.takes == "image"
    assert encoder(PICTURES) == pytest.approx(expected, abs=1e-4)
    assert encoder(PICTURES[:1]) == pytest.approx(expected[:1], abs=1e-4)


def test_a_stored_encoder_without_a_pooling_keeps_the_old_one_and_its_own_cache(tmp_path):
    model, x = tiny_vision("swin", tmp_path)
    stored = {"name": str(tmp_path), "revision": _folder_revision(tmp_path, "plain"), "takes": "image"}
    old, column = schema.decode({schema.KIND: "encoder"} | stored), pd.Series(PICTURES, dtype=object)
    for encoder, rule in ((Encoder.named(tmp_path), pooled), (old, first_token)):
        assert np.array(embed(column, encoder)) == pytest.approx(rule(model, x).detach().numpy(), abs=1e-4)


def test_a_text_gets_the_model_s_own_prompt_pooling_and_length(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer

    words = hf.BertTokenizer(
        vocab={word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "topic", "cat"])}
    )
    bert = hf.BertModel(hf.BertConfig(vocab_size=7, initializer_range=0.5, **LAYERS)).eval()
    for part in (bert, words):
        part.save_pretrained(tmp_path / "bare")
    modules = [Transformer(str(tmp_path / "bare")), Pooling(16, "cls"), Normalize()]
    SentenceTransformer(modules=modules, prompts={"Classification": "topic "}).save(str(tmp_path / "whole"))
    prompted, bare = (bert(**words([text], return_tensors="pt"))[0][0].detach() for text in ("topic cat", "cat"))
    assert Encoder.named(tmp_path / "whole")(["cat"])[0] == pytest.approx(prompted[0] / prompted[0].norm(), abs=1e-5)
    old = Encoder(str(tmp_path / "whole"), _folder_revision(tmp_path / "whole", "plain"), "text")
    for encoder in (Encoder.named(tmp_path / "bare"), old):
        assert encoder(["cat", "cat cat topic"])[0] == pytest.approx(bare.mean(dim=0), abs=1e-5)


@pytest.mark.slow
def test_the_text_encoder_knows_unseen_words_and_is_recorded(tmp_path):
    frame, true = articles(0)
    sl.SureClassifier(encoder="auto", method="prune").fit(frame[["text"]], true).save(tmp_path)
    model = sl.load(tmp_path)
    new = pd.DataFrame({"text": ["spacecraft galaxy asteroid", "goalkeeper penalty football", "stocks bonds finance"]})
    assert model.predict(new).tolist() == ["space", "sport", "money"]
    [encoder] = model.encoders_
    assert (encoder.name, len(encoder.revision)) == (DEFAULTS["text"], 40)


@pytest.mark.slow
def test_the_image_encoder_matches_a_photo_in_other_forms_and_names_a_broken_one(tmp_path):
    temple, flower = map(Image.fromarray, load_sample_images().images)
    (tmp_path / "broken.jpg").write_bytes(b"not an image")
    cells = [
        temple,
        flower,
        temple.convert("L").resize((200, 150)),
        flower.convert("RGBA"),
        tmp_path / "broken.jpg",
    ]
    with pytest.warns(sl.SurelabelWarning, match="broken.jpg"):
        *vectors, broken = embed(pd.Series(cells, dtype=object), Encoder.named(DEFAULTS["image"]))
    assert broken is None
    assert np.corrcoef(vectors)[2:, :2].argmax(axis=1).tolist() == [0, 1]


def test_the_cache_survives_an_interruption(monkeypatch):
    texts, seen = pd.Series([f"text {number}" for number in range(100)]), []

    def encode(self, batch):
        if len(seen) == 64 and stop:
            raise KeyboardInterrupt
        seen.extend(batch)
        return np.array([[float(text[5:])] for text in batch], dtype=np.float32)

    monkeypatch.setattr(Encoder, "__call__", encode)
    encoder, stop = Encoder("counting", "1", "text"), True
    with pytest.raises(KeyboardInterrupt):
        embed(texts, encoder)
    stop = False
    assert np.ravel(embed(texts, encoder)).tolist() == list(range(100))
    assert len(seen) == 100


@pytest.mark.slow
def test_an_encoder_folder_is_pinned_by_its_weights(tmp_path):
    from transformers import AutoModel, AutoTokenizer

    for kind in (AutoModel, AutoTokenizer):
        kind.from_pretrained(DEFAULTS["text"]).save_pretrained(tmp_path)
    local = Encoder.named(tmp_path)
    assert np.corrcoef(local(["a cat"]), Encoder.named(DEFAULTS["text"])(["a cat"]))[0, 1] > 0.999
    with pytest.raises(sl.InputError, match="has changed"):
        Encoder(local.name, "sha256:0", "text")(["a cat"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_static_sentence_transformer_is_an_encoder_whatever_a_file_manager_leaves_beside_it(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.models import StaticEmbedding
    from tokenizers import Tokenizer, pre_tokenizers
    from tokenizers.models import WordLevel

    tokeniser = Tokenizer(WordLevel({"?": 0, "red": 1, "blue": 2}, "?"))
    tokeniser.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = torch.arange(12.0).reshape(3, 4)
    SentenceTransformer(modules=[StaticEmbedding(tokeniser, vectors)]).save(str(tmp_path), create_model_card=False)
    encoder = Encoder.named(tmp_path)
    assert encoder(["red blue", "red"]).tolist() == [[6, 7, 8, 9], [4, 5, 6, 7]]
    (tmp_path / "1_Pooling").mkdir()
    for stray in ("._model.safetensors", "1_Pooling/.DS_Store", "1_Pooling/Thumbs.db"):
        (tmp_path / stray).write_text("x")
    assert Encoder.named(tmp_path) == encoder
