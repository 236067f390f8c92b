import io

import pytest
from PIL import Image

from surelabel.features import images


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
