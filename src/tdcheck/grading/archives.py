"""Zips that tdcheck writes, one of them a wheel of itself."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable, Iterator
from importlib import metadata, resources
from pathlib import Path, PurePosixPath


def zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    """The same bytes for the same files. Scripts are executable."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name, data in files:
            info = zipfile.ZipInfo(name)
            info.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            packed.writestr(info, data, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def package_files() -> Iterator[tuple[PurePosixPath, Path]]:
    """tdcheck's own files, with their places in an installed copy."""
    for package in ("tdcheck", "tdcheck.reference", "tdcheck.oracles"):
        root = Path(str(resources.files(package)))
        for file in sorted(root.rglob("*")):
            inside = file.relative_to(root).parts
            elsewhere = inside[0] in ("reference", "oracles") or "__pycache__" in inside
            if file.is_file() and not elsewhere:
                yield PurePosixPath(*package.split("."), *inside), file


def requirements() -> list[str]:
    return [line for line in metadata.requires("tdcheck") or () if "extra ==" not in line]


def own_wheel() -> tuple[str, bytes]:
    """This very tdcheck, so that students are checked by the code that will grade them."""
    own = metadata.metadata("tdcheck")
    fields = [f"{key}: {own[key]}" for key in ("Name", "Version", "Requires-Python")]
    fields += [f"Requires-Dist: {line}" for line in requirements()]
    texts = {
        "METADATA": ["Metadata-Version: 2.1", *fields],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", "tdcheck = tdcheck.ui.cli:main"],
    }
    stem = f"tdcheck-{own['Version']}"
    files = {str(place): file.read_bytes() for place, file in package_files()}
    files |= {f"{stem}.dist-info/{name}": _lines(lines) for name, lines in texts.items()}
    listed = [f"{name},sha256={_checksum(data)},{len(data)}" for name, data in files.items()]
    record = f"{stem}.dist-info/RECORD"
    files[record] = _lines([*listed, f"{record},,"])
    return f"{stem}-py3-none-any.whl", zipped(files.items())


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _checksum(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
