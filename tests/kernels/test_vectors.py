import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bpnumba.kernels.jit import kernel
from bpnumba.kernels.vectors import WIDTH, as_bits, least, load, popcounts, spread, store, where

starts = st.integers(0, WIDTH)


@kernel
def with_floats(a, b, start, out):
    x = load(a, start)
    y = load(b, 0)
    store(out, start, where(x < y, x * y - 3.0, (x + y) / spread(4.0)))
    return least(x), as_bits(x <= y), as_bits(x > 1.0), as_bits(x >= y)


@kernel
def with_words(words, mask, out):
    store(out, 0, popcounts(load(words, 0) & mask) * np.uint64(3) + load(words, 0))


@kernel
def with_logic(words, mask, out):
    block = load(words, 0)
    store(out, 0, (block | mask) ^ block)
    return as_bits(block == mask)


def bits(flags):
    return sum(2**place for place, flag in enumerate(flags) if flag)


@given(arrays(float, (2, 2 * WIDTH), elements=st.integers(-3, 3)), starts)
def test_vectors_of_floats_match_numpy(rows, start):
    out = np.zeros(2 * WIDTH)
    x, y = rows[0, start : start + WIDTH], rows[1, :WIDTH]
    assert with_floats(*rows, start, out) == (x.min(), bits(x <= y), bits(x > 1), bits(x >= y))
    expected = np.where(x < y, x * y - 3, (x + y) / 4)
    assert out.tolist() == np.pad(expected, (start, WIDTH - start)).tolist()


@given(arrays(np.uint64, WIDTH), st.integers(0, 2**64 - 1))
def test_vectors_of_words_match_python(words, mask):
    out = np.zeros(WIDTH, np.uint64)
    with_words(words, np.uint64(mask), out)
    assert out.tolist() == [((w & mask).bit_count() * 3 + w) % 2**64 for w in words.tolist()]


@given(arrays(np.uint64, WIDTH, elements=st.integers(0, 7)), st.integers(0, 7))
def test_logic_on_words_matches_numpy(words, mask):
    out = np.zeros(WIDTH, np.uint64)
    assert with_logic(words, np.uint64(mask), out) == bits(words == mask)
    assert out.tolist() == (~words & mask).tolist()
