"""Hypothesis strategies for directed graphs. This module alone needs Hypothesis."""

import numpy as np
from hypothesis import strategies as st

from .. import checks

SPECIAL_CHARGES = (0.0, 0.25, 0.125, 0.5)


def graphs(
    min_nodes: int = 1, max_nodes: int = 8, *, weighted: bool = True, self_loops: bool = True, signed: bool = False
) -> st.SearchStrategy[np.ndarray]:
    """Dense adjacency arrays, which shrink towards few nodes, few edges and weights of 1.

    They have one-way edges, two-way edges of equal and of unequal weight, isolated nodes, and sometimes no edge.

    Parameters
    ----------
    min_nodes, max_nodes : int
        The range of n, both ends included.
    weighted : bool
        Whether weights run from 1/64 to 16 in size. Otherwise each has size 1.
    self_loops : bool
        Whether the diagonal may be nonzero.
    signed : bool
        Whether weights may be negative. Some pairs then have opposite weights, which cancel in A + Aᵀ.

    Returns
    -------
    SearchStrategy
        Of float64 arrays [n, n].

    Examples
    --------
    >>> from hypothesis import given
    >>> @given(graphs(2, 3, weighted=False, self_loops=False))
    ... def test_is_simple(A):
    ...     assert A.max() <= 1 and A.trace() == 0
    >>> test_is_simple()
    """
    min_nodes = checks.integer("min_nodes", min_nodes, 1)
    max_nodes = checks.integer("max_nodes", max_nodes, min_nodes)
    sizes = st.integers(1, 4) | st.floats(1 / 64, 16) if weighted else st.just(1)
    signs = st.sampled_from([1, -1]) if signed else st.just(1)

    @st.composite
    def graph(draw: st.DrawFn) -> np.ndarray:
        n = draw(st.integers(min_nodes, max_nodes))
        count = draw(st.integers(0, 3 * n))
        nodes = st.integers(0, n - 1)
        edges = st.tuples(nodes, nodes, sizes, st.booleans(), signs, signs)
        A = np.zeros((n, n))
        for u, v, size, two_way, sign, sign_back in draw(st.lists(edges, min_size=count // 2, max_size=count)):
            if u != v or self_loops:
                A[u, v] = sign * size
            if two_way and u < v:  # so that most edges stay one-way
                A[v, u] = sign_back * size
        return A

    return graph()


def charges(max_value: float = 1.0) -> st.SearchStrategy[float]:
    """Values of q, often one of the special 0, ⅛, ¼ and ½.

    Parameters
    ----------
    max_value : float
        The largest q. The least is 0.

    Returns
    -------
    SearchStrategy
        Of floats.

    Examples
    --------
    >>> from hypothesis import given
    >>> @given(charges(0.25))
    ... def test_is_in_the_papers_range(q):
    ...     assert 0 <= q <= 0.25
    >>> test_is_in_the_papers_range()
    """
    max_value = checks.number("max_value", max_value)
    special = [q for q in SPECIAL_CHARGES if q <= max_value]
    return st.sampled_from(special) | st.floats(0, max_value, allow_subnormal=False)
