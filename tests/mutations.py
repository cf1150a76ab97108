"""Seeded damage to a file's bytes: as disks, transfers, editors and careless exporters do it."""

import gzip
import io
import json
import re
import struct
import zipfile

import pydicom

EDGES = [0, 1, 2, 3, 7, 8, 16, 32, 64, 255, 0x7FFF, 0x8000, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF]
NUMBERS = [b"0", b"-1", b"1", b"2", b"9000", b"99999999", b"1e-9", b"1e300", b"nan", b"inf", b"x"]
NODES = [None, True, 0, -1, 1e300, float("nan"), "", "x", "../x", [], [[]], [1, "x"], {}, {"a": 1}]


def of_bytes(content, random):
    """Half of the damage falls on the start, where the headers are."""
    if not content:
        return content
    at = random.randrange(min(len(content), random.choice([400, 1500, len(content), len(content)])))
    head, tail, span = content[:at], content[at:], random.choice([1, 2, 4, 8, 100])
    edge = random.choice(EDGES).to_bytes(4, random.choice(["little", "big"]))
    real = struct.pack("<f", float(random.choice(NUMBERS[:-4] + NUMBERS[-3:-1])))
    aligned = at - at % 4
    return random.choice(
        [
            head,
            head + bytes(len(tail)),
            head + tail[span:],
            head + tail[:span] + tail,
            head + random.randbytes(span) + tail[span:],
            head + bytes([tail[0] ^ 1 << random.randrange(8)]) + tail[1:],
            content[: at - at % 2] + edge[:2] + content[at - at % 2 + 2 :],
            content[:aligned] + edge + content[aligned + 4 :],
            content[:aligned] + real + content[aligned + 4 :],
        ]
    )


def of_text(content, random):
    """Another number, or a line less or more."""
    pattern = random.choice([rb"-?\d[\d.e-]*", rb"-?\d[\d.e-]*", rb"[^\n]*\n"])
    found = list(re.finditer(pattern, content[:700]))
    if not found:
        return content
    match = random.choice(found)
    new = random.choice([b"", 2 * match[0]] if match[0].endswith(b"\n") else NUMBERS)
    return content[: match.start()] + new + content[match.end() :]


def of_json(content, random):
    tree = json.loads(content)
    node = tree
    while True:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.7):
            break
        node = node[key]
    if random.random() < 0.25:
        del node[key]
    else:
        node[key] = random.choice(NODES)
    return json.dumps(tree).encode()


def of_elements(content, random):
    """A file that still parses, with an attribute that is absent, empty, doubled or wrong."""
    dataset = pydicom.dcmread(io.BytesIO(content))
    parent = dataset
    while (element := parent[random.choice(list(parent.keys()))]).VR == "SQ":
        if not element.value or random.random() < 0.3:
            break
        parent = random.choice(element.value)
    tag, vr = element.tag, element.VR
    del parent[tag]
    if vr == "SQ":
        value = random.choice([[], [pydicom.Dataset()], list(element.value)[1:], None])
        if value is not None:
            parent.add_new(tag, vr, value)
    elif random.random() < 0.85:
        if vr in ("US", "SS", "UL"):
            value = random.choice(EDGES).to_bytes(4, "little")[: random.choice([0, 2, 2, 2, 4])]
        else:
            parts = _parts(element)
            at = random.randrange(len(parts))
            parts[at : at + 1] = random.choice([[], 2 * parts[at : at + 1], *zip(NUMBERS)])
            value = b"\\".join(parts)
        parent[tag] = pydicom.DataElement(tag, "OB", value + b" " * (len(value) % 2))
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian  # It writes no VR.
    dataset.save_as(changed := io.BytesIO())
    return changed.getvalue()


def _parts(element):
    if isinstance(element.value, bytes):
        return [element.value]
    return [str(part).encode() for part in (element.value if element.VM > 1 else [element.value])]


def inside_gzip(content, random):
    return gzip.compress(of_bytes(gzip.decompress(content), random), 1)


def of_zip_directory(content, random):
    start = zipfile.ZipFile(io.BytesIO(content)).start_dir
    return content[:start] + of_bytes(content[start:], random)
