"""Someone else's results, one linear image per scene in any tree of folders, and the inputs to make them from."""

from pathlib import Path, PurePosixPath

import torch
from torch import Tensor

from lightning_hdr.contracts import BracketSample, ModuloSample, Sample, target_of
from lightning_hdr.errors import require
from lightning_hdr.files.folders import LINEAR_SUFFIXES, list_files, walk
from lightning_hdr.files.images import read_image
from lightning_hdr.files.samples import bracket_names, write_bracket, write_modulo, write_tensor
from lightning_hdr.imaging.modulo import wrap
from lightning_hdr.imaging.mosaic import to_planes
from lightning_hdr.imaging.scale import match_scale
from lightning_hdr.tasks import task_of


def stem_of(name: str) -> PurePosixPath:
    """Return a scene's name without the suffix of its image."""
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in LINEAR_SUFFIXES else path


def _parts(name: str) -> tuple[str, ...]:
    return stem_of(name.casefold()).parts


def write_input(folder: Path, sample: Sample) -> None:
    """Write what a method gets of a scene, as `NAME.png` and `clipped/NAME.png`, or as the files of `NAME/`."""
    path = folder / stem_of(sample.names[0])
    require(path.resolve().is_relative_to(folder.resolve()), f"{sample.names[0]}: this name leads out of {folder}")
    is_bracket = isinstance(sample, BracketSample)
    require(not Path(path if is_bracket else f"{path}.png").exists(), f"{path}: two scenes would be written here")
    if isinstance(sample, BracketSample):
        write_bracket([path / name for name in bracket_names(sample.frames.shape[1])], sample)
    elif isinstance(sample, ModuloSample):
        write_modulo(Path(f"{path}.png"), sample)
        ordinary = sample._replace(modulo=task_of(sample).recorded(sample)[0])
        write_modulo(folder / "clipped" / f"{stem_of(sample.names[0])}.png", ordinary)
    else:
        write_tensor(Path(f"{path}.png"), (255 * sample.photo).round().byte())


def _agreement(scene: tuple[str, ...], file: tuple[str, ...]) -> int:
    """Return how many last parts two paths share."""
    pairs = list(zip(scene[::-1], file[::-1], strict=False))
    return next((index for index, (first, second) in enumerate(pairs) if first != second), len(pairs))


def find_results(folder: Path, scenes: list[str]) -> dict[str, list[Path]]:
    """Return the files that fit each scene best; a clear answer has one.

    A file is named after its scene, or lies in a folder that is. Where scenes share a name, the folders above decide.
    """
    by_name: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
    for scene in scenes:
        by_name.setdefault(_parts(scene)[-1], []).append((scene, _parts(scene)))
    claims: dict[str, dict[tuple[bool, int], list[Path]]] = {scene: {} for scene in scenes}
    for file in (file for each in walk(folder) for file in list_files(each, LINEAR_SUFFIXES)):
        parts = _parts(file.relative_to(folder).as_posix())
        own_name = parts[-1] in by_name
        parts = parts if own_name else parts[:-1]
        fits = {scene: _agreement(known, parts) for scene, known in by_name.get(parts[-1] if parts else "", [])}
        closest = max(fits.values(), default=0)
        best = [scene for scene, fit in fits.items() if fit == closest]
        if len(best) == 1:
            claims[best[0]].setdefault((own_name, fits[best[0]]), []).append(file)
    return {scene: ranked[max(ranked)] if ranked else [] for scene, ranked in claims.items()}


def read_result(files: list[Path], sample: Sample, rescale: bool) -> Tensor:
    """Return the one file's image as (1, C, H, W), with `rescale` on the scale of what the sample's sensor recorded."""
    require(files, "no file is named after this scene alone; scenes of one name need their parent folders too")
    require(len(files) == 1, f"several files fit: {', '.join(map(str, files))}")
    pixels, target = read_image(files[0]), target_of(sample)
    is_modulo = isinstance(sample, ModuloSample)
    linear = pixels.dtype.kind == "f" or (pixels.itemsize > 1 and (is_modulo or rescale))
    require(linear, f"{files[0]}: holds {pixels.dtype} values, whose scale and coding are unknown; save floats")
    hdr = torch.from_numpy(pixels.astype("float32")).permute(2, 0, 1)[None]
    hdr = hdr[:, :1] if target.shape[1] == 1 and (hdr == hdr[:, :1]).all() else hdr
    hdr = to_planes(hdr) if target.shape[1] == 4 and hdr.shape[1] == 1 else hdr
    shapes = (" x ".join(map(str, image.shape[:0:-1])) for image in (hdr, target))
    require(hdr.shape == target.shape, "{}: is {}, but the scene is {}".format(files[0], *shapes))
    recorded, white = task_of(sample).recorded(sample)
    if rescale:
        return match_scale(hdr, recorded, white)
    factor = match_scale(hdr, recorded, white).sum() / hdr.sum()
    # A poor unwrapper can be off by periods everywhere, but then still agrees with the modulo image.
    if isinstance(sample, ModuloSample) and torch.equal(wrap(hdr, sample.period), sample.modulo):
        return hdr
    limit = task_of(sample).scale_tolerance
    require(
        not (factor > limit or factor < 1 / limit),
        f"{files[0]}: is {1 / factor:.2g} times the scene's scale; convert it, or list the method under --rescale",
    )
    return hdr
