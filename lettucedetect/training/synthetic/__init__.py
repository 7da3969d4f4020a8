"""Short pairs whose labels are known because we made the mistakes ourselves."""

import random
from collections.abc import Callable, Sequence

from lettucedetect.training.pairs import Pair
from lettucedetect.training.synthetic import facts, listings, records
from lettucedetect.training.synthetic.prose import Corpus
from lettucedetect.training.synthetic.writing import Draft, finish


def make_pairs(
    pairs: Sequence[Pair], count: int, rng: random.Random, with_listings: bool = False
) -> list[Pair]:
    """``count`` new pairs. A kind that ``pairs`` have no material for gives its share to the others."""
    if not count:
        return []
    corpus, own = Corpus(pairs, rng), records.find(pairs)
    shares: dict[Callable[[], Draft], int] = {
        corpus.excerpt: 26 * bool(corpus.answers),
        corpus.quotation: 12 * bool(corpus.documents),
        lambda: facts.draft(rng): 32,
        lambda: listings.draft(corpus, rng): 30 * with_listings,
        lambda: records.draft(own, rng): 30 * bool(own.records),
    }
    return [finish(make(), rng) for make in rng.choices(list(shares), list(shares.values()), k=count)]
