"""Pictures in a page that are longer than one segment, as a camera's originals are."""

import io
import random

import pytest
from PIL import Image

from wire_protocol.coding.coders import MAX_SEGMENT_BYTES
from wire_protocol.messages import IMAGES_FIELD

JPEG = {"Content-Type": "image/jpeg"}
AS_PICTURE = {"Sec-Fetch-Dest": "image", "Accept": "image/*"}


@pytest.fixture
def csi(csi):
    csi.call("settings.change", changes={"images": "lean"})
    return csi


@pytest.mark.parametrize("has_length", [True, False])
def test_a_large_photograph_is_reduced_and_one_that_cannot_be_arrives_exact(csi, plain_origin, has_length):
    def fetched(path, body):
        url = plain_origin.serve(path, body if has_length else iter([body]), JPEG)
        return csi.fetch(url, headers=AS_PICTURE)

    grain = Image.frombytes("RGB", (2000, 1500), random.Random(0).randbytes(9_000_000))
    grain.save(file := io.BytesIO(), "JPEG", quality=100)
    photo = file.getvalue()
    assert len(photo) > MAX_SEGMENT_BYTES
    reduced = fetched("/photo", photo)
    assert reduced.headers[IMAGES_FIELD] == f"lean; was={len(photo)}" and len(reduced.body) < len(photo) / 4
    assert Image.open(io.BytesIO(reduced.body)).size == grain.size
    assert fetched("/damaged", photo[::-1]).body == photo[::-1]
