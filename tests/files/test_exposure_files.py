from pathlib import Path

import numpy as np
import pytest

from lightning_hdr import InputError
from lightning_hdr.files.exposures import parse_exposures, read_exposures

NAMES = ["a 1.tif", "b.tif", "c.tif"]


@pytest.mark.parametrize(
    "text",
    [
        "-2\n0\n2\n",
        "\ufeff-2.000\r\n\r\n0\r\n+2\r\n\r\n",
        "-2\r0\r2",
        "Exposures of scene 12\n-2 0 2",
        "# shot 2024\n-2 # dark\n0\n2 // bright",
        "-2,0,2",
        "-2, 0, 2,",
        "-2;0;2",
        "-2,0\n0,0\n2,0",
        "-2,0;0,0;2,0",
        "-2,0 0,0 2,0",
        "\u22122\t0\t2",
        "[-2, 0, 2]",
        "EV: -2 0 2",
        "-2 EV\n0 EV\n+2 EV",
        "EV -2\nEV 0\nEV +2",
        "-2EV 0EV +2EV",
        "-6/3 0 +6/3",
        "c.tif 2\nA 1.TIF -2\nb.tif 0",
        'file,ev\n"a 1.tif","-2,0"\n"b.tif","0,0"\n"c.tif","2,0"\n,,\n',
        "scene/a 1.tif: -2\nscene/b.tif: 0\nscene/c.tif: 2\nscene/left_out.tif: 4",
        "a 1;-2\nb;0\nc;2",
        "a 1.tif,-2.0\nb.tif,0\nc.tif,2",
        "1/4 1 4",
        "Exposures for HDRImg.hdr, from b to c\n1: -2\n2: \u00b10\n3: 2",
        "1 / 4 s\n1 s\n4 s",
        "250 ms\n1 s\n4 sec",
        "seconds\n0,25\n1\n4",
        "Exposure time (ms)\n250\n1000\n4e3",
    ],
)
def test_all_spellings_give_the_same_stops(text):
    Path("exposure.txt").write_bytes(text.encode())
    assert read_exposures(Path("exposure.txt"), NAMES) == [[-2, 0, 2]]


def test_positive_numbers_may_be_stops_or_seconds():
    assert parse_exposures("1 2 4", NAMES) == [[1, 2, 4], [0, 1, 2]]
    assert parse_exposures("1 2 4", NAMES, "times.txt") == [[0, 1, 2]]
    assert [-1, 1, 3] in parse_exposures("# 2 stops apart\n1/2\n2\n8", NAMES)
    assert parse_exposures("stops\n1 2 4", NAMES) == [[1, 2, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 exposures for 3 frames"),
        ("0 2", r"2 exposures for 3 frames \(a 1.tif, b.tif, c.tif\)"),
        ("0,5,2,4", "4 exposures"),
        ("0,5 2,5", "whether a comma separates values or marks decimals"),
        ("0\nnan\n4", "2 exposures"),
        ("(2.0)\n0\n2", "may or may not be negative"),
        ("a 1.tif,0,f8\nb.tif,1,f8\nc.tif,2,f8", "'0,f8' is not an exposure"),
        ("1/0 1 2", "zero"),
        ("1e999 1 2", "too large"),
        ("0 EV\n1 s\n2 s", "mixes"),
        ("0 s\n1 s\n2 s", "above 0"),
        ("b.tif 0\nc.tif 2", "no exposure for a 1.tif"),
        ("b.tif 0\nb.tif 2", "twice"),
    ],
)
def test_what_cannot_be_read_says_why(text, message):
    with pytest.raises(InputError, match=message):
        parse_exposures(text, NAMES)


def test_other_encodings_and_huge_files_are_refused():
    for content, message in (("0 2 4".encode("utf-16"), "not UTF-8"), (b"0 " * 40000, "above 64 kB")):
        Path("exposure.txt").write_bytes(content)
        with pytest.raises(InputError, match=f"exposure.txt: .*{message}"):
            read_exposures(Path("exposure.txt"), NAMES)


def test_random_spellings_round_trip():
    rng = np.random.default_rng(0)
    for _ in range(500):
        stops = [0.0, *rng.uniform(-8, 8, rng.integers(1, 9)).round(2).tolist()]
        names = [f"img{index}.png" for index in range(len(stops))]
        comma, named = rng.random(2) < 0.4
        words = [
            rng.choice(["{:.2f}", "{:+.2f}", "{:.2f} EV"]).format(stop).replace(".", ",."[not comma]) for stop in stops
        ]
        if named:
            gap = rng.choice([" ", "\t", ";", ": ", " = "])
            words = [f"{name}{gap}{word}" for name, word in zip(names, words, strict=True)][::-1]
        text = rng.choice(["", "My bracket\n", "# 3 May\n\n"]) + rng.choice(
            ["\n", "\r\n"] if named else ["\n", " ", "; ", ", "]
        ).join(words)
        assert parse_exposures(text, names) == [stops], text


def test_random_text_never_crashes():
    rng, answers = np.random.default_rng(1), 0
    for _ in range(6000):
        text = "".join(rng.choice([*"0123 ,.;/-+e\n#:", "EV", "s", "b.tif", "  "], rng.integers(14)))
        try:
            readings = parse_exposures(text, NAMES)
        except InputError:
            continue
        assert np.isfinite(readings).all()
        assert np.shape(readings)[1] == 3
        answers += 1
    assert answers > 10


@pytest.mark.parametrize(
    "text",
    [
        "file,ev,iso\na 1.tif,-2,200\nb.tif,0,200\nc.tif,2,200\n",
        "My table\n\nISO;Exposure bias;File name\n200;0,0;b.tif\n200;-2,0;a 1.tif\n200;2,0;c.tif\n;;\n",
        "SourceFile,ExposureTime,FNumber,ISO\nx/a 1.tif,1/100,8,100\nx/b.tif,1/100,f/4,100\nx/c.tif,1/100,4,400",
        "shutter\tiso\n0.5\t100\n2\t100\n2\t400\n",
        "file,time,shutter,bias\na 1.tif,10:00:01,1/400,0\nb.tif,10:00:02,1/100,0\nc.tif,10:00:03,1/25,0",
        "frame,ev,iso_speed_ratings\n3,0,1600\n1,0,100\n2,0,400",
        "ev iso\n-2 100\n0 100\n2 100",
    ],
)
def test_named_columns(text):
    (stops,) = parse_exposures(text, NAMES)
    assert np.diff(stops).tolist() == pytest.approx([2, 2])


@pytest.mark.parametrize("header", ["", "file,ev\n"])
def test_a_second_column_is_not_read_as_decimals(header):
    with pytest.raises(InputError, match="decimal comma"):
        parse_exposures(header + "a 1.tif,-2,200\nb.tif,0,200\nc.tif,2,200", NAMES)
