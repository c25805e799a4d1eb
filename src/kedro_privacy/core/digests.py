"""SHA-256 digests of stored files, tables and settings."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from fsspec import AbstractFileSystem

# Bytes read at a time: few reads from remote storage, and never a whole model in memory.
_CHUNK = 1 << 20


def digest_value(value: Any) -> str:
    """The digest of plain data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def files_under(fs: "AbstractFileSystem", folder: str) -> list[str]:
    """The paths of a folder's files, relative to it."""
    return sorted(path[len(folder.rstrip("/")) + 1 :] for path in fs.find(folder))


def digest_stored(fs: "AbstractFileSystem", path: str) -> str:
    """The digest of a file's bytes, or of a folder's relative paths and their files' digests."""
    if fs.isdir(path):
        names = files_under(fs, path)
        if not names:
            raise FileNotFoundError(path)
        return digest_value({name: _digest_file(fs, f"{path}/{name}") for name in names})
    return _digest_file(fs, path)


def dirhash(fs: "AbstractFileSystem", path: str) -> str | None:
    """in-toto's `dirHash` of a folder: the SHA-256 of what `sha256sum` prints for its files.

    None for anything but a folder.
    """
    if not fs.isdir(path):
        return None
    lines = (f"{_digest_file(fs, f'{path}/{name}')}  {name}\n" for name in files_under(fs, path))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def _digest_file(fs: "AbstractFileSystem", path: str) -> str:
    digest = hashlib.sha256()
    with fs.open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def digest_rows(table: "pd.DataFrame") -> str:
    """The digest of a table, whatever the order of its rows and columns."""
    from pandas.util import hash_pandas_object

    ordered = table[sorted(table.columns, key=str)]
    hashes = hash_pandas_object(ordered, index=False).sort_values().to_numpy("<u8")
    return digest_value([list(ordered.columns), hashlib.sha256(hashes.tobytes()).hexdigest()])


def digest_table(table: "pd.DataFrame", index: bool = False) -> str:
    """The digest of a table's column names and its values in order."""
    from pandas.util import hash_pandas_object

    digest = hashlib.sha256(digest_value([str(label) for label in table.columns]).encode())
    if index:
        digest.update(hash_pandas_object(table.index).to_numpy("<u8").tobytes())
    for _, column in table.items():
        try:
            hashes = hash_pandas_object(column, index=False)
        except TypeError:
            hashes = hash_pandas_object(column.astype(str), index=False)
        digest.update(hashes.to_numpy("<u8").tobytes())
    return digest.hexdigest()
