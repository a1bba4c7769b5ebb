"""Random numbers and hashes for kernels: SplitMix64, with its one word of state passed around."""

import numpy as np

from bpnumba.kernels.jit import kernel

Rng = np.ndarray
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def seeded(seed: int) -> Rng:
    """A generator for a `seed`."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


@kernel(inline=True)
def mix(word: np.uint64) -> np.uint64:
    """Scramble a word, one to one."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel(inline=True)
def fingerprint(words: np.ndarray) -> np.uint64:
    """A hash of an array of 64-bit words. It is a sum, so that it vectorises."""
    total = np.uint64(0)
    for i in range(len(words)):
        total += mix(words[i] + np.uint64(i + 1) * GOLDEN)
    return total


@kernel(inline=True)
def random_word(rng: Rng) -> np.uint64:
    """64 random bits from `rng`."""
    rng[0] += GOLDEN
    return mix(rng[0])


@kernel(inline=True)
def below(rng: Rng, bound: int) -> int:
    """A whole number from 0 to `bound` - 1, for a bound under 2**32."""
    return int(np.int64((random_word(rng) >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32)))


@kernel(inline=True)
def uniform(rng: Rng) -> float:
    """A number in (0, 1], so that its logarithm and its inverse are finite."""
    return float(np.int64(random_word(rng) >> np.uint64(11)) + 1) * 2.0**-53
