"""What a modulo image's header says of the sensor that recorded it."""

import re
from typing import NamedTuple

from lightning_hdr.errors import require

_DESCRIPTION = re.compile(r"modulo image: bits=(\d\d?) sensor_bits=(\d\d?)(?: bayer=([RGB]{4}))?")


class Sensor(NamedTuple):
    """The depth of the HDR image, that of the sensor, and its Bayer pattern. None stands for what is not stated."""

    bits: int | None = None
    sensor_bits: int | None = None
    bayer: str | None = None

    def description(self) -> str:
        """Return the text that `stated_in` reads."""
        return f"modulo image: bits={self.bits} sensor_bits={self.sensor_bits}" + f" bayer={self.bayer}" * bool(
            self.bayer
        )

    def stated_in(self, description: str) -> "Sensor":
        """Return these settings with what a header states. The two must not disagree.

        >>> Sensor(bits=10).stated_in("modulo image: bits=10 sensor_bits=6")
        Sensor(bits=10, sensor_bits=6, bayer=None)
        """
        match = _DESCRIPTION.fullmatch(description)
        if match is None:
            return self
        stated = Sensor(int(match[1]), int(match[2]), match[3])
        for name, given, own in zip(self._fields, self, stated, strict=True):
            option = f"--{name.replace('_', '-')}"
            require(given in (None, own), f"its header says {option} {own}, not {given}: leave the option out")
        return stated
