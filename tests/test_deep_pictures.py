"""Pictures of more than 8 bits: white comes from the file, or else from the training set."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from hiersim_nb import load, save
from hiersim_nb._io.images import WithWhites, to_pixels
from hiersim_nb.images import ColorHistogram, read_image

RAMP = np.linspace(0, 1, 48 * 48).reshape(48, 48)
DARK = RAMP / 20


def write(path, shares, bits, channels=1):
    layers = [shares] * min(channels, 3) + [np.ones_like(shares)] * (channels == 4)
    cv2.imwrite(str(path), np.rint(np.dstack(layers) * (2**bits - 1)).astype(np.uint16))
    return path


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("kind", ["png", "tif"])
def test_a_training_set_shows_its_depth(tmp_path, bits, channels, kind):
    file = write(tmp_path / f"a.{kind}", RAMP, bits, channels)
    pixels = to_pixels(WithWhites(file, ColorHistogram().fit([file]).whites_))
    assert_allclose(pixels[..., 1], 255 * RAMP, atol=1)
    assert bits in (10, 14) or np.array_equal(read_image(file), pixels)


@pytest.mark.parametrize("stored", [14, 16])
def test_a_png_says_how_many_bits_count(tmp_path, stored):
    data = write(file := tmp_path / "a.png", DARK, stored).read_bytes()
    if stored == 16:
        cv2.imwrite(str(file), np.rint(DARK * 16383).astype(np.uint16) << 2)
        data = file.read_bytes()
    chunk = b"\0\0\0\1sBIT\x0e" + struct.pack(">I", zlib.crc32(b"sBIT\x0e"))
    file.write_bytes(data[:33] + chunk + data[33:])
    assert_allclose(read_image(file)[..., 0], 255 * DARK, atol=1)


def test_a_tiff_and_a_pgm_say_their_maximum(tmp_path):
    values = np.rint(DARK * 16383).astype(np.uint16)
    Image.fromarray(values).save(tmp_path / "a.tif", tiffinfo={281: 16383})
    (tmp_path / "a.pgm").write_bytes(b"P5 48 48 16383\n" + values.astype(">u2").tobytes())
    for name in ["a.tif", "a.pgm"]:
        assert_allclose(read_image(tmp_path / name)[..., 0], 255 * DARK, atol=1)


def test_a_model_keeps_one_white_and_a_dark_frame_stays_dark(tmp_path):
    files = [write(tmp_path / f"{k}.png", x, 14) for k, x in enumerate([DARK, RAMP])]
    save(ColorHistogram().fit(files), tmp_path / "m")
    plain = ColorHistogram().fit_transform([np.rint(255 * DARK).astype(np.uint8)])
    assert_allclose(load(tmp_path / "m").transform(files[:1]), plain)
