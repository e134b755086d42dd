import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from helpers import write_jpeg

from lightning_hdr import InputError
from lightning_hdr.files.folders import list_files
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import finite, read_hdr, read_image, read_tags


def random_image(seed, dtype, channels=3):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, 40, 2), channels)
    if dtype == np.float32:
        return np.exp(rng.uniform(-9, 11, shape)).astype(dtype)
    return rng.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def write_exr(path, channels, **header):
    OpenEXR.File({"type": OpenEXR.scanlineimage, **header}, channels).write(str(path))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        (".exr", np.float32),
        (".tif", np.float32),
        (".tif", np.uint16),
        (".png", np.uint16),
        (".png", np.uint8),
        (".npy", np.float32),
    ],
)
def test_write_then_read_is_exact(suffix, dtype, channels):
    for seed in range(8):
        image, path = random_image(seed, dtype, channels), Path(f"Größe 日本 {seed}{suffix}")
        write_image(path, image)
        assert read_image(path).dtype == dtype
        assert np.array_equal(read_image(path), image)
    assert len(list(Path().iterdir())) == 8


def test_radiance_files_round_trip_to_their_precision():
    for seed in range(8):
        image = random_image(seed, np.float32)
        image[0, 0, 0] = -0.01
        write_image(Path("a.hdr"), image)
        stored, step = read_hdr(Path("a.hdr")), image.max(-1, keepdims=True) / 128
        assert (np.abs(stored - image.clip(0)) <= step).all()
        assert (np.abs(read_hdr(Path("a.hdr"), dither=True) - stored) <= step).all()


def test_other_libraries_files_keep_their_values():
    image, wide = random_image(0, np.uint16), random_image(1, np.float32)
    cv2.imwrite("alpha.png", np.dstack([image[..., ::-1], image[..., :1] // 2]))
    tifffile.imwrite("planar.TIF", image.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    tifffile.imwrite("tiled.tif", image, tile=(16, 16), byteorder=">")
    Path("wrong.exr").write_bytes(Path("alpha.png").read_bytes())
    for name in ("alpha.png", "planar.TIF", "tiled.tif", "wrong.exr"):
        assert np.array_equal(read_image(Path(name)), image), name
    cv2.imwrite("a.pfm", wide[..., ::-1])
    planes = dict(zip("RGB", np.ascontiguousarray(wide.transpose(2, 0, 1)), strict=True))
    write_exr(
        "layer.exr", {f"beauty.{name}": plane for name, plane in planes.items()} | {"A": planes["R"], "Z": planes["G"]}
    )
    for name in ("a.pfm", "layer.exr"):
        assert np.array_equal(read_image(Path(name)), wide), name


def test_the_display_window_decides_the_size():
    windows = {"dataWindow": ((1, 2), (3, 3)), "displayWindow": ((0, 0), (2, 4))}
    write_exr(
        "a.exr", {"Y": np.ones((2, 3), np.float32)}, **{key: tuple(np.int32(box)) for key, box in windows.items()}
    )
    assert read_image(Path("a.exr"))[..., 0].tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 1], [0, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_opencv(orientation):
    pixels = cv2.resize(random_image(0, np.uint8)[:2, :3, :1], (48, 32)).repeat(3).reshape(32, 48, 3)
    write_jpeg("a.jpg", pixels, Orientation=orientation)
    assert np.abs(read_image(Path("a.jpg")).astype(int) - cv2.imread("a.jpg")).max() <= 2


def test_exif_gives_time_aperture_and_iso():
    write_jpeg(
        "a.jpg", random_image(0, np.uint8), ExposureTime=0.01, FNumber=4.0, **{"Exif:PhotographicSensitivity": 400}
    )
    assert read_tags(Path("a.jpg"))[:3] == pytest.approx((0.01, 4, 400), rel=1e-3)


def test_non_finite_samples_follow_the_rule():
    assert finite(np.array([np.nan, -1, -np.inf, np.inf, 2, 7])).tolist() == [0, 0, 0, 7, 2, 7]


@pytest.mark.parametrize("suffix", [".exr", ".hdr", ".png", ".tif", ".jpg", ".npy"])
@pytest.mark.parametrize("damage", ["empty", "half", "text", "missing"])
def test_a_bad_file_is_named(suffix, damage):
    path, pixels = Path(f"bad{suffix}"), np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    write_jpeg(path, pixels) if suffix == ".jpg" else write_image(
        path, np.float32(pixels) if suffix in (".exr", ".hdr") else pixels
    )
    whole = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes({"empty": b"", "half": whole[: len(whole) // 2], "text": b"not an image\n" * 50}[damage])
    with pytest.raises(InputError, match=f"^bad{suffix}: "):
        read_image(path)


def test_a_huge_image_is_refused_from_its_header():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 20000, 20000, 1, 0, 0, 0, 0))
    Path("huge.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(20000 * 2501), 1)) + chunk(b"IEND", b"")
    )
    with pytest.raises(InputError, match="20000 x 20000 is above the limit of 200 megapixels"):
        read_image(Path("huge.png"))


def test_listing_is_natural_and_skips_clutter():
    for name in ("img10.EXR", "img2.exr", "._img2.exr", ".DS_Store", "Thumbs.db", "notes.txt"):
        Path(name).touch()
    assert [path.name for path in list_files(Path(), {".exr"})] == ["img2.exr", "img10.EXR"]


def test_public_files_read_like_other_libraries_read_them(real_data):
    compared = 0
    for path in sorted((real_data / "formats").iterdir()):
        image = read_hdr(path)
        assert np.isfinite(image).all()
        assert image.min() >= 0
        if path.suffix == ".exr":
            if path.stem == "Rec709_YC":
                continue
            file = OpenEXR.File(str(path), separate_channels=True)
            header, channels = file.header(), file.channels()
            if "chromaticities" in header or not np.array_equal(header["dataWindow"], header["displayWindow"]):
                assert image.shape[1::-1] == tuple(np.diff(header["displayWindow"], axis=0)[0] + 1)
                continue
            expected = np.dstack([channels[name if name in channels else "Y"].pixels for name in "RGB"])
        else:
            expected = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))[..., ::-1]
        assert np.allclose(image, finite(expected), rtol=1e-6, atol=0), path.name
        compared += 1
    assert compared >= 14


@pytest.mark.parametrize(("name", "tolerance"), [("XYZ", 0.002), ("Rec709_YC", 0.05)])
def test_other_encodings_of_one_scene_read_alike(real_data, name, tolerance):
    plain, other = (read_hdr(real_data / "formats" / f"{stem}.exr") for stem in ("Rec709", name))
    assert np.abs(other - plain).mean() < tolerance * plain.mean()
