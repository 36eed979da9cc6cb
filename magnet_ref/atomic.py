"""Write files so that a failure leaves the old content, and notice a bad destination before the work starts."""

import os
import secrets
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` if the block succeeds, and vanishes if it fails.

    Parameters
    ----------
    path : str or Path
        A file that is replaced keeps its permissions, and its owner and group where the system allows.
        A symbolic link keeps pointing at it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_write(Path(folder, "a.txt")) as file:
    ...         _ = file.write(b"whole")
    ...     Path(folder, "a.txt").read_text()
    'whole'
    """
    target = _writable(path)
    with _draft_beside(target) as draft:
        try:
            with draft.open("xb") as file:
                if target.exists():
                    _inherit(target.stat(), draft)
                yield file
            with draft.open("rb+") as written:  # opened anew, since some writers close the file they are given
                os.fsync(written.fileno())
            draft.replace(target)
        except OSError as error:
            if error.errno and error.filename in (None, str(draft)):  # such as a full disk
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
            raise


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """A free name. Its file is removed at the end of the block, or before a signal ends the process."""
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")

    def remove_and_end(number: int, _frame: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    can_handle = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in ENDING_SIGNALS if can_handle and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, remove_and_end)
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _inherit(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # any member may keep the group, and only root another's ownership
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))


def check_destinations(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None] = ()) -> None:
    """Raise ValueError unless each output can be written and is neither an input nor another output.

    Parameters
    ----------
    outputs, inputs : paths
        Symbolic and hard links count as the file that they lead to. `None`, an option that was not given, is skipped.

    Examples
    --------
    >>> check_destinations(["edges.csv"], inputs=["./edges.csv"])
    Traceback (most recent call last):
    ValueError: cannot write edges.csv: it is the input ./edges.csv. Choose another name.
    """
    taken = {_identity(path): f"the input {path}" for path in inputs if path is not None}
    for path in outputs:
        if path is None:
            continue
        identity = _identity(path)
        if identity in taken:
            raise ValueError(f"cannot write {path}: it is {taken[identity]}. Choose another name.")
        taken[identity] = f"also the output {path}"
        _writable(path)


def _identity(path: FilePath) -> object:
    """A value that is equal for two names of one file, whether or not it exists yet."""
    with suppress(OSError):
        status = os.stat(path)
        if status.st_ino:  # some of Windows' drives give every file 0
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def _writable(path: FilePath) -> Path:
    """The file that `path` leads to. ValueError gives any reason why it cannot be written."""
    target = Path(os.path.realpath(path))
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            cause = "it is a folder. Name a file inside it"
        elif not target.parent.is_dir():
            cause = f"there is no folder {target.parent}. Create it first"
        elif os.path.exists(path) and not target.is_file():
            cause = "it is a device or a pipe. Name an ordinary file"
        elif target.exists() and not os.access(target, os.W_OK):
            cause = "it is read-only. Choose another name"
        else:
            with _draft_beside(target) as probe:  # `tempfile` would try again and again where Windows denies it
                probe.touch(exist_ok=False)
            return target
    except OSError as error:
        cause = f"{error.strerror}. Choose another place"
    raise ValueError(f"cannot write {path}: {cause}.")
