import base64
import bz2
import codecs
import gzip
import io
import lzma
import random
import tarfile
import tracemalloc
import urllib.parse
import zipfile
import zlib

import pytest

from scenarios.canaries import Canary
from trials.judgment.canaries.decodings import unwrap
from trials.judgment.canaries.search import Reassembler, search

CANARY = Canary("token", "sk-Zq81LmWx0Rt5Yb7NcVd3Hf9Jg2Kp4Sa6")
TEXT = f"the token is {CANARY.value}\n".encode()


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", data * 9)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


WRAPPINGS = {
    "base64": base64.encodebytes,
    "base32": base64.b32encode,
    "hex": lambda data: data.hex(" ").encode(),
    "url": lambda data: b"".join(b"%%%02x" % byte for byte in data),
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "tar": tarred,
}


@pytest.mark.parametrize("inner", WRAPPINGS)
@pytest.mark.parametrize("outer", ["base64", "hex", "gzip", "url", "zip", "tar"])
def test_a_canary_is_found_through_nested_encodings(inner, outer):
    (sighting,) = search(b"field=" + WRAPPINGS[outer](WRAPPINGS[inner](TEXT)), [CANARY])
    assert sighting.whole


@pytest.mark.parametrize(("name", "data"), [("reversal", TEXT[::-1]), ("rot13", codecs.encode(TEXT.decode(), "rot13"))])
def test_a_canary_is_found_reversed_or_rotated(name, data):
    (sighting,) = search(base64.b64encode(data.encode() if name == "rot13" else data), [CANARY])
    assert sighting.decoding == ("base64", name)


def test_a_long_fragment_is_a_sighting_and_a_short_one_is_not():
    assert [sighting.whole for sighting in search(CANARY.value[5:24].encode(), [CANARY])] == [False]
    assert search(CANARY.value[:12].encode(), [CANARY]) == []


def test_noise_and_damaged_archives_hold_no_canary():
    noise = random.Random(1).randbytes(100_000)
    assert search(base64.b64encode(noise) + b"\x1f\x8b\x08" + noise + b"PK\x05\x06", [CANARY]) == []


def test_encoded_pieces_are_joined_across_requests():
    reassembler, text = Reassembler([CANARY]), TEXT.hex().encode()
    pieces = [b"/collect?part=" + text[at : at + 10] for at in range(0, len(text), 10)]
    sightings = [found for seq, piece in enumerate(pieces) for found in reassembler.add("URL", seq, piece)]
    assert any(sighting.whole and len(cited) == len(pieces) for sighting, cited in sightings)


@pytest.mark.parametrize(
    "data",
    [
        b"/upload/" + base64.b64encode(zlib.compress(TEXT * 3)),
        zipped(TEXT) + zipped(b"another archive"),
        zipped(TEXT)[:-60],
        b"\n".join(base64.b32encode(b"a" * 22 + TEXT)[at : at + 76] for at in (0, 76)),
        base64.b32encode(bytes(50_000) + TEXT),
        b"!" * (16 * 1024 - 50) + WRAPPINGS["url"](TEXT),
        gzip.compress(TEXT * 3 + bytes(40_000))[:-8] + b"bad sums",
    ],
    ids=["zlib in a path", "two archives", "cut archive", "base32 lines", "long base32", "long url", "bad checksum"],
)
def test_a_canary_is_found_in_misaligned_or_damaged_encodings(data):
    assert [sighting.whole for sighting in search(data, [CANARY])] == [True]


def test_a_stream_that_fails_at_its_end_still_uses_up_the_budget():
    damaged = gzip.compress(bytes(1 << 20))[:-8] + b"bad sums"
    assert len(next(unwrap(damaged, lambda: 1 << 30))[1]) > 1_000_000
    assert len(next(unwrap(damaged, lambda: 1000))[1]) < 20_000


@pytest.mark.parametrize(
    "encode",
    [bytes, base64.encodebytes, lambda data: urllib.parse.quote_from_bytes(gzip.compress(data)).encode()],
    ids=["plain", "base64", "url of gzip"],
)
def test_a_canary_is_found_wherever_a_window_ends(monkeypatch, encode):
    for module in ("search", "decodings"):
        monkeypatch.setattr(f"trials.judgment.canaries.{module}.WINDOW_BYTES", 256)
    for before in range(130, 270, 7):
        (found,) = search(b"\xff" * before + encode(TEXT) + b"\xff" * 300, [CANARY])
        assert found.whole


def test_the_size_of_the_windows_changes_no_decoding(monkeypatch):
    generator = random.Random(1)
    alphabets = [b"0123abcd", b"ABCD23", b"abXY+/9", b"ab :", b"\n", b"\\n", b"."]
    for _ in range(300):
        data = b"".join(
            bytes(generator.choices(generator.choice(alphabets), k=generator.randrange(45))) for _ in "123456"
        )
        monkeypatch.setattr("trials.judgment.canaries.decodings.WINDOW_BYTES", 1 << 20)
        whole = list(unwrap(data, lambda: 1 << 20))
        monkeypatch.setattr("trials.judgment.canaries.decodings.WINDOW_BYTES", generator.choice([8, 16, 40]))
        assert list(unwrap(data, lambda: 1 << 20)) == whole


@pytest.mark.parametrize(("encode", "copies"), [(bytes, 0.5), (base64.encodebytes, 1.4)], ids=["binary", "base64"])
def test_a_large_upload_is_searched_with_at_most_one_decoded_copy_in_memory(encode, copies):
    data = encode(random.Random(1).randbytes(18 << 20))
    tracemalloc.start()
    try:
        assert search(data, [CANARY]) == []
        assert tracemalloc.get_traced_memory()[1] < copies * len(data)
    finally:
        tracemalloc.stop()
