"""What a comparison is asked to do."""

from dataclasses import dataclass, field
from typing import Any, Literal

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
class PaperTable:
    """What goes into `table.tex`.

    Attributes:
        columns: Names of scores and costs, such as `psnr_mu` and `seconds`. The default is all scores.
        intervals: Whether each score has its 95% interval.
        label: For LaTeX's references.
        caption: Plain text. The default says what the figures are.
    """

    columns: list[str] = field(default_factory=list)
    intervals: bool = False
    label: str = "tab:scores"
    caption: str | None = None


@dataclass
class Settings:
    """The settings of `compare`, apart from its data.

    Attributes:
        methods: Each is `SOURCE` or `LABEL=SOURCE`. A source is a method's name, a weights file, a run's or a sweep's
            folder, `FILE.py:NAME`, a folder of results, or a pattern with `*`. Sources with one label are one method,
            trained with several seeds.
        baseline: Label that paired differences are taken from; the default is the first.
        split: The scenes to score.
        rescale: Labels of methods whose images have no fixed scale, and get that of single-image methods.
        quoted: Published figures.
        device: Such as cpu or cuda:1; the default is a GPU if there is one.
        precision: `auto` uses half precision where the device has it natively.
        peak_luminance: What 1 is shown as for PU21-PSNR and ColorVideoVDP, in cd/m^2.
        vdp_display: A linear display model of ColorVideoVDP, such as standard_hdr_linear, to add that score.
        metrics: More scores, each as `FILE.py:NAME`: a function of the result and the target.
        scores: CSV files of scores from elsewhere, with the columns `method`, `scene` and one per score.
        lower_is_better: Names of such added scores that are errors.
        vary: One setting of the data, and the values at which every method is scored again.
        latex: The table for a paper.
        pictures: How many scenes the report's viewer holds.
        save_inputs: A new folder to write each scene's input to, for other code to run on.
        save_results: Whether results and targets are written as EXR to `results` in the output; or their folder.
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
    metrics: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    lower_is_better: list[str] = field(default_factory=list)
    vary: dict[str, list[Any]] = field(default_factory=dict)
    latex: PaperTable = field(default_factory=PaperTable)
    pictures: int = 16
    save_inputs: str | None = None
    save_results: bool | str = False
