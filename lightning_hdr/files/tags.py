"""What an image's header says: its exposure, time, orientation, colour space and credits."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import OpenImageIO as oiio

from lightning_hdr.errors import InputError, require

MAX_PIXELS = 200_000_000
SOFTWARE = "lightning-hdr"
_CREDITS = ("Make", "Model", "Exif:LensMake", "Exif:LensModel", "Artist", "Copyright", "Exif:DateTimeOriginal")
_ISO_TAGS = ("PhotographicSensitivity", "RecommendedExposureIndex", "StandardOutputSensitivity", "ISOSpeed")
_ISO_OVERFLOW = 65535  # The first of those tags has 16 bits, and holds this for any higher value.

# Reader threads hang forked loader workers, and OpenEXR's new core refuses luminance-chroma files.
oiio.attribute("threads", 1)
oiio.attribute("exr_threads", -1)
oiio.attribute("openexr:core", 0)


class Tags(NamedTuple):
    """A file's tags. One that is missing, or zero or infinite where that cannot be, is None.

    Attributes:
        seconds: Exposure time.
        f_number: Aperture.
        iso: Sensitivity.
        bias: Exposure compensation, in stops.
        taken: Time of capture.
        orientation: As in EXIF, 1 to 8.
        colour: An ICC profile, or what other tags state: `srgb`, `adobergb`, `gamma` for 2.2, or `linear`.
        credits: Camera, lens, time, author and rights, by OpenImageIO's names.
        lossy: Whether compression has changed the values.
        floats: Whether the samples are floating point.
        ours: Whether this suite wrote the file as a result.
        description: The text that describes the image.
    """

    seconds: float | None = None
    f_number: float | None = None
    iso: float | None = None
    bias: float | None = None
    taken: datetime | None = None
    orientation: int = 1
    colour: bytes | str | None = None
    credits: tuple[tuple[str, str], ...] = ()
    lossy: bool = False
    floats: bool = False
    ours: bool = False
    description: str = ""


def check_size(height: int, width: int) -> None:
    """Refuse an image that is too large to decode."""
    require(height * width <= MAX_PIXELS, f"{width} x {height} is above the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def utf8_name(path: Path) -> Iterator[str]:
    """Yield a name for a file that OpenImageIO accepts: its own, or a link to it if that is not UTF-8."""
    if str(path).encode(errors="replace").decode() == str(path):
        yield str(path)
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, f"image{path.suffix.encode(errors='replace').decode()}")
        link.symlink_to(path.absolute())
        yield str(link)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yield OpenImageIO's reader of a file."""
    require(path.is_file(), "no such file")
    require(path.stat().st_size, "the file is empty")
    options = oiio.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    with utf8_name(path) as name:
        file = oiio.ImageInput.open(name, options)
        if file is None:
            oiio.geterror()
            raise InputError("not a readable image: it is damaged or of another format")
        try:
            yield file
        finally:
            file.close()


def positive(value: float | None) -> float | None:
    """Return a tag's value if it is above zero and finite."""
    return value if value is not None and 0 < value < math.inf else None


def _number(spec: Any, name: str) -> float | None:
    value = spec.get_float_attribute(name, math.nan)
    return value if math.isfinite(value) else None


def _text(spec: Any, name: str) -> str:
    """Return a text tag. EXIF has no encoding, so what is not UTF-8 gets a replacement character."""
    try:
        return str(spec.getattribute(name) or "").strip()
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace").strip()


def _apex(spec: Any, name: str, base: float) -> float | None:
    """Return the value of an APEX tag, which holds a logarithm."""
    value = _number(spec, name)
    return base**value if value is not None and abs(value) < 32 else None


def _colour(spec: Any, kind: str) -> bytes | str | None:
    if (profile := spec.getattribute("ICCProfile")) is not None:
        return bytes(bytearray(profile))
    gamma, space = _number(spec, "oiio:Gamma") or 0, _text(spec, "oiio:ColorSpace")
    if kind in ("openexr", "hdr") or (kind == "pnm" and spec.format == "float"):
        return "linear"
    if abs(gamma - 1) < 0.01 or space.startswith("lin_"):
        return "linear"
    if abs(gamma - 2.2) < 0.02 or space.startswith("g22_"):
        return "gamma"
    # OpenImageIO calls every other PNG and JPEG sRGB, so only the EXIF tag counts.
    return {1: "srgb", 2: "adobergb"}.get(spec.get_int_attribute("Exif:ColorSpace", 0))


def tags_of(file: Any) -> Tags:
    """Return the tags of an opened file."""
    spec, kind = file.spec(), file.format_name()
    credits = {name: text for name in _CREDITS if (text := _text(spec, name))}
    taken = None
    with suppress(ValueError):
        taken = datetime.strptime(credits.get("Exif:DateTimeOriginal", ""), "%Y:%m:%d %H:%M:%S")
    sensitivities = [iso for name in _ISO_TAGS if (iso := positive(_number(spec, f"Exif:{name}")))]
    return Tags(
        seconds=positive(_number(spec, "ExposureTime")) or _apex(spec, "Exif:ShutterSpeedValue", 0.5),
        f_number=positive(_number(spec, "FNumber")) or _apex(spec, "Exif:ApertureValue", math.sqrt(2)),
        iso=next((iso for iso in sensitivities if iso != _ISO_OVERFLOW), None),
        bias=_number(spec, "Exif:ExposureBiasValue"),
        taken=taken,
        orientation=spec.get_int_attribute("Orientation", 1),
        colour=_colour(spec, kind),
        credits=tuple(credits.items()),
        lossy=kind in ("jpeg", "webp", "heif") or "jpeg" in _text(spec, "compression").lower(),
        floats=str(spec.format) in ("half", "float", "double"),
        ours=_text(spec, "Software").startswith(SOFTWARE),
        description=_text(spec, "ImageDescription"),
    )
