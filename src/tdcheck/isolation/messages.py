"""What parent and child say to each other: typed msgpack in length-prefixed frames."""

from __future__ import annotations

import json
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from tdcheck.model.probe import Probe
from tdcheck.model.run import Contract, Profile, Run
from tdcheck.targets import protocol


class Enter(Struct, tag=True):
    """The first message, which has no reply. Paths are bytes: a name need not be valid text."""

    root: bytes
    home: bytes
    path: list[bytes]  # to add to `sys.path`
    keeps_journal: bool


class Call(Struct, tag=True):
    function: str  # module:name
    request_type: str
    request: bytes


class Returned(Struct, tag=True):
    value: bytes


class Open(Struct, tag=True):
    location: bytes
    name: str | None
    overrides: Any
    search: list[bytes]
    contract: Contract | None
    with_functions: bool  # also those that compute returns, advantages or targets


class Describe(Struct, tag=True):
    index: int


class Play(Struct, frozen=True, tag=True):
    index: int
    probe: Probe


class Compute(Struct, tag=True):
    index: int
    calls: list[protocol.Invocation]


class Computed(Struct, tag=True):
    answers: list[protocol.Answer]


class Opened(Struct, tag=True):
    names: list[str]
    signatures: list[protocol.Signature] = []


class Absent(Struct, tag=True):
    message: str
    is_binding: bool = False  # what is absent is a name in the overrides, not the learner


class Unloadable(Struct, tag=True):
    message: str
    file: str = ""
    line: int = 0
    own_fault: bool = False


class Described(Struct, tag=True):
    profile: Profile


class Refused(Struct, tag=True):
    cause: str
    remedy: str = ""
    file: str = ""
    line: int = 0


class Played(Struct, tag=True):
    run: Run


class Leaving(Struct, tag=True):
    """The child's last words: the code asked to exit, or ran out of memory."""

    message: str


Request = Call | Open | Describe | Play | Compute
Reply = Returned | Opened | Absent | Unloadable | Described | Refused | Played | Computed | Leaving

_HEADER = 4


def encode(value: object) -> bytes:
    try:
        return msgspec.msgpack.encode(value, enc_hook=_plain)
    except UnicodeEncodeError:  # a file's name, or the code's own words, are not valid text
        spelled = json.dumps(msgspec.to_builtins(value, enc_hook=_plain), ensure_ascii=False)
        return msgspec.msgpack.encode(json.loads(spelled.encode(errors="replace")))


def _plain(value: Any) -> Any:
    """For numpy's scalars and arrays."""
    return value.tolist()


def decode(body: bytes, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError("a malformed message") from error


def send(stream: BinaryIO, message: Struct) -> None:
    body = encode(message)
    stream.write(len(body).to_bytes(_HEADER) + body)
    stream.flush()


def receive(stream: BinaryIO, kind: Any, limit: int = 2**32) -> Any:
    """Read one message of the given type. Raises EOFError, or ValueError for anything else."""
    size = int.from_bytes(_read(stream, _HEADER))
    if size > limit:
        raise ValueError(f"a message of more than {limit >> 20} MB")
    return decode(_read(stream, size), kind)


def _read(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
