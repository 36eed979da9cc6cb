"""What a check found, as objects, as text and as JSON."""

from dataclasses import dataclass
from textwrap import indent
from typing import TypeAlias

import numpy as np

Json: TypeAlias = "dict[str, Json] | list[Json] | str | float | None"
LINE_WIDTH = 110
ENTRIES_SHOWN = 150  # a larger array is printed with "..."
NOISE = 1e-15  # relative to the largest expected entry; anything smaller is printed as 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Counterexample:
    """Inputs on which the function is off.

    Attributes
    ----------
    adjacency, q, X, weights, G
        The function's arguments. Those that it does not take are None.
    output : str
        Which output the next two are: "L", "Z", "dX" or "dweights".
    expected : ndarray
        By the specification and the declared conventions.
    actual : ndarray or None
        None if the function returned nothing to compare.

    Examples
    --------
    >>> from magnet_ref import crosscheck
    >>> print(crosscheck.activation(lambda Z: Z * (Z.real >= 0)).counterexample)
    X = [[1j]]
    expected Z = [[0]]
    actual Z = [[1j]]
    largest error = 1 at [0, 0]
    """

    adjacency: np.ndarray | None = None
    q: float | None = None
    X: np.ndarray | None = None
    weights: np.ndarray | None = None
    G: np.ndarray | None = None
    output: str
    expected: np.ndarray
    actual: np.ndarray | None

    def __str__(self) -> str:
        inputs = {"adjacency": self.adjacency, "q": self.q, "X": self.X, "weights": self.weights, "G": self.G}
        lines = [assignment(name, value) for name, value in inputs.items() if value is not None]
        noise = NOISE * abs(self.expected).max()
        lines.append(assignment(f"expected {self.output}", self.expected, noise))
        if self.actual is not None:
            lines.append(assignment(f"actual {self.output}", self.actual, noise))
            gaps = abs(self.actual - self.expected)
            if 0 < gaps.max() < np.inf:
                place = [int(index) for index in np.unravel_index(gaps.argmax(), gaps.shape)]
                lines.append(f"largest error = {gaps.max():.3g} at {place}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Finding:
    """One way in which a function differs.

    Attributes
    ----------
    name : str
        Such as "self-loops-dropped", or "unknown".
    kind : str
        "convention", "fault" or "unknown".
    description : str
        What the function does, in a sentence.
    counterexample : Counterexample
        The smallest inputs found that show it.

    Examples
    --------
    >>> from magnet_ref import crosscheck
    >>> (finding,) = crosscheck.activation(lambda Z: Z * (Z.real > 0)).findings
    >>> finding.name, finding.kind
    ('relu-blocks-minus-i', 'convention')
    """

    name: str
    kind: str
    description: str
    counterexample: Counterexample

    def __str__(self) -> str:
        title = self.name if self.kind == "unknown" else f"{self.name} ({self.kind})"
        return f"{title}: {self.description}\n{indent(str(self.counterexample), '    ')}"


@dataclass(frozen=True, repr=False)
class Report:
    """The outcome of a check. It is true when the function agrees, and prints as its findings.

    Attributes
    ----------
    check : str
        "laplacian", "conv", "gradients" or "activation".
    cases : int
        How many were tried.
    returned, precision : str
        The precision of the results' dtype, and the one that the verdict holds to.
    conventions : tuple of str
        As declared.
    findings : tuple of Finding
        Empty if the function agrees.

    Examples
    --------
    >>> from magnet_ref import crosscheck, magnetic_laplacian
    >>> report = crosscheck.laplacian(magnetic_laplacian)
    >>> report.agrees, report.precision, report.names
    (True, 'float64', [])
    """

    check: str
    cases: int
    returned: str
    precision: str
    conventions: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def agrees(self) -> bool:
        """Whether there is no finding."""
        return not self.findings

    @property
    def names(self) -> list[str]:
        """The name of each finding."""
        return [finding.name for finding in self.findings]

    @property
    def counterexample(self) -> Counterexample | None:
        """The first finding's counterexample."""
        return self.findings[0].counterexample if self.findings else None

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        verdict = "agrees with" if self.agrees else "differs from"
        heading = f"This {self.check} function {verdict} the specification ({self.cases} cases, {self.precision})."
        if self.conventions:
            heading += f"\nDeclared: {', '.join(self.conventions)}."
        if np.finfo(self.precision).eps > np.finfo(self.returned).eps:
            heading += f"\nIt returns {self.returned}, but was held only to the precision of {self.precision}."
        paragraphs = [heading, *map(str, self.findings)]
        undeclared = [finding.name for finding in self.findings if finding.kind == "convention"]
        if undeclared:
            paragraphs.append(f"If intended, declare conventions={[*self.conventions, *undeclared]}.")
        return "\n\n".join(paragraphs)

    def as_dict(self) -> dict[str, Json]:
        """The report in types that `json.dumps` takes."""
        return {name: jsonable(value) for name, value in {"agrees": self.agrees, **vars(self)}.items()}


def assignment(name: str, value: np.ndarray | float, noise: float = 0) -> str:
    """`name = value`, on one line if it fits, and without the rounding `noise` that would bury the point."""

    def number(z: np.complexfloating) -> str:
        real = 0 if abs(z.real) < noise else z.real + 0  # adding 0 turns −0 into 0
        imag = 0 if abs(z.imag) < noise else z.imag
        if not imag:
            return f"{real:.6g}"
        if not real:
            return f"{imag:.6g}j"
        return f"{real:.6g}{imag:+.6g}j"

    prefix = f"{name} = "
    with np.printoptions(linewidth=LINE_WIDTH, threshold=ENTRIES_SHOWN, formatter={"complex_kind": number}):
        text = np.array2string(np.asarray(value, np.complex128), separator=", ", prefix=prefix)
    return prefix + (" ".join(text.split()) if len(text) < LINE_WIDTH else text)


def jsonable(value: object) -> Json:
    """Arrays become nested lists, complex ones {"real", "imag"}; NaN and infinity become null."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [jsonable(item) for item in value]
    if not isinstance(value, np.ndarray):
        return jsonable(vars(value))  # a finding or a counterexample
    if value.dtype.kind == "c":
        return {"real": jsonable(value.real), "imag": jsonable(value.imag)}
    return np.where(np.isfinite(value), value.astype(np.float64), np.array(None)).tolist()
