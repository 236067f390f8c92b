import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images
from worlds import articles

import surelabel as sl
from surelabel.features import images
from surelabel.features.embedding import embed
from surelabel.features.encoders import DEFAULTS, Encoder


def as_bytes(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_images_open_as_a_person_sees_them():
    exif = Image.Exif()
    exif[0x0112] = 6  # turned a quarter
    assert images.open_image(as_bytes(Image.new("RGB", (6, 2)), "JPEG", exif=exif)).size == (2, 6)
    for image, colour in [
        (Image.new("RGBA", (2, 2)), 255),
        (Image.new("L", (2, 2), 90), 90),
        (Image.new("I;16", (2, 2), 257 * 90), 90),
    ]:
        assert images.open_image(as_bytes(image)).getpixel((0, 0)) == (colour,) * 3


def test_an_image_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 99)
    with pytest.raises(images.UnreadableImage, match="99 pixels"):
        images.open_image(as_bytes(Image.new("L", (10, 10))))


def test_the_text_encoder_knows_unseen_words_and_is_recorded(tmp_path):
    frame, true = articles(0)
    sl.SureClassifier(encoder="auto", method="prune").fit(frame[["text"]], true).save(tmp_path)
    model = sl.load(tmp_path)
    new = pd.DataFrame({"text": ["spacecraft galaxy asteroid", "goalkeeper penalty football", "stocks bonds finance"]})
    assert model.predict(new).tolist() == ["space", "sport", "money"]
    [encoder] = model.encoders_
    assert (encoder.name, len(encoder.revision)) == (DEFAULTS["text"], 40)


def test_the_image_encoder_matches_a_photo_in_other_forms_and_names_a_broken_one(tmp_path):
    temple, flower = map(Image.fromarray, load_sample_images().images)
    (tmp_path / "broken.jpg").write_bytes(b"not an image")
    cells = [
        temple,
        flower,
        as_bytes(temple.convert("L").resize((200, 150))),
        as_bytes(flower.convert("RGBA")),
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


def test_an_encoder_folder_is_pinned_by_its_weights(tmp_path):
    from transformers import AutoModel, AutoTokenizer

    for kind in (AutoModel, AutoTokenizer):
        kind.from_pretrained(DEFAULTS["text"]).save_pretrained(tmp_path)
    local = Encoder.named(tmp_path)
    assert local(["a cat"]) == pytest.approx(Encoder.named(DEFAULTS["text"])(["a cat"]), abs=1e-5)
    with pytest.raises(sl.InputError, match="has changed"):
        Encoder(local.name, "sha256:0", "text")(["a cat"])
