"""Short pairs whose labels are known because we made the mistakes ourselves."""

import random
from collections.abc import Callable, Sequence

from lettucedetect.training.pairs import Pair
from lettucedetect.training.synthetic import contrasts, facts, listings, records
from lettucedetect.training.synthetic.prose import Corpus
from lettucedetect.training.synthetic.writing import Draft, finish


def make_pairs(
    pairs: Sequence[Pair],
    count: int,
    rng: random.Random,
    with_listings: bool = False,
    with_twins: bool = True,
) -> list[list[Pair]]:
    """``count`` new pairs, alone or as twins. A kind without material gives its share to the others."""
    if not count:
        return []
    corpus, own = Corpus(pairs, rng), records.find(pairs)
    # Whether there is material, and the share without and with twins.
    singles: dict[Callable[[], Draft], tuple[bool, int, int]] = {
        corpus.excerpt: (bool(corpus.answers), 26, 20),
        corpus.quotation: (bool(corpus.documents), 12, 1),
        lambda: facts.draft(rng): (True, 32, 4),
        lambda: listings.draft(corpus, rng): (with_listings, 30, 6),
        lambda: records.draft(own, rng): (bool(own.records), 30, 1),
    }
    shares = [is_possible * own_shares[with_twins] for is_possible, *own_shares in singles.values()]
    if not with_twins:
        return [[finish(make(), rng)] for make in rng.choices(list(singles), shares, k=count)]

    twins = {lambda: contrasts.from_patterns(rng): 50, lambda: contrasts.from_corpus(corpus, rng): 15}
    makers: list[Callable[[], Draft | list[Draft]]] = [*singles, *twins]
    made: list[list[Pair]] = []
    while count:
        if isinstance(drafts := rng.choices(makers, [*shares, *twins.values()])[0](), Draft):
            made.append([finish(drafts, rng)])
        else:  # A frame can be longer than a claim, and twins get the same one.
            seed = rng.random()
            made.append([finish(draft, random.Random(seed), framed=0.4) for draft in drafts[:count]])
        count -= len(made[-1])
    return made
