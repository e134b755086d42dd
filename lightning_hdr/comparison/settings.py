"""What a comparison is asked to do."""

from dataclasses import dataclass, field
from typing import Literal

from lightning_hdr.evaluation.metrics import PEAK_LUMINANCE


@dataclass
class Quote:
    """Published figures, shown beside the measured ones and marked as quoted.

    Attributes:
        method: Name of the row.
        source: Where the figures were published, and on what data.
        scores: By score name, such as `psnr_mu`.
    """

    method: str
    source: str
    scores: dict[str, float]


@dataclass
class Settings:
    """The settings of `compare`, apart from its data.

    Attributes:
        methods: Each is `SOURCE` or `LABEL=SOURCE`. A source is a method's name, a checkpoint, a run's or a sweep's
            folder, a folder of results, or a pattern with `*`. Sources with one label are seeds of one method.
        baseline: Label that paired differences are taken from; the default is the first.
        split: The scenes to score.
        rescale: Labels of result folders whose images have no fixed scale, and get that of single-image methods.
        quoted: Published figures.
        device: Such as cpu or cuda:1; the default is a GPU if there is one.
        precision: `auto` uses half precision where the device has it natively.
        peak_luminance: What 1 is shown as for PU21-PSNR and ColorVideoVDP, in cd/m^2.
        vdp_display: A linear display model of ColorVideoVDP, such as standard_hdr_linear, to add that score.
        pictures: How many scenes the report's viewer holds.
        save_inputs: A new folder to write each scene's input to, for other code to run on.
    """

    methods: list[str] = field(default_factory=list)
    baseline: str | None = None
    split: Literal["test", "val"] = "test"
    rescale: list[str] = field(default_factory=list)
    quoted: list[Quote] = field(default_factory=list)
    device: str | None = None
    precision: Literal["auto", "float32"] = "auto"
    peak_luminance: float = PEAK_LUMINANCE
    vdp_display: str | None = None
    pictures: int = 6
    save_inputs: str | None = None
