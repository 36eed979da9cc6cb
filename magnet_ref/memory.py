"""Refuse a job that cannot fit in memory before it starts, rather than let the system kill it halfway."""

from .backends import limits


def require(size: float, job: str, remedy: str) -> None:
    """Raise MemoryError if `size` more bytes would pass the machine's memory, a container's limit or a `ulimit`."""
    spare, limit = limits.spare_memory()
    if size > spare:
        raise MemoryError(f"{job} needs about {in_units(size)}, and {limit} leaves {in_units(spare)}; {remedy}")


def in_units(size: float) -> str:
    """A number of bytes, for a message.

    >>> in_units(3.2e8), in_units(4.56e9)
    ('320 MB', '4.6 GB')
    """
    return f"{size / 1e6:,.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
