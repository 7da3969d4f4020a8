"""Short pairs whose labels are known because we made the mistakes ourselves."""

import random
from collections.abc import Callable, Sequence
from typing import Any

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
    corpus, user_records = Corpus(pairs, rng), records.find(pairs)
    # Whether there is material, and the share without and with twins.
    singles: dict[Callable[[], Draft], tuple[bool, int, int]] = {
        corpus.excerpt: (bool(corpus.answers), 26, 17),
        corpus.quotation: (bool(corpus.documents), 12, 1),
        lambda: facts.draft(rng): (True, 32, 2),
        lambda: listings.draft(corpus, rng): (with_listings, 30, 10),
        lambda: records.draft(user_records, rng): (bool(user_records.records), 30, 1),
    }
    shares = []
    for is_possible, without_twins, beside_twins in singles.values():
        share = beside_twins if with_twins else without_twins
        shares.append(share if is_possible else 0)
    if not with_twins:
        return [[finish(make(), rng)] for make in rng.choices(list(singles), shares, k=count)]

    # The share, and how many get a frame, which can be longer than a claim.
    twins: dict[Callable[[], list[Draft]], tuple[int, float]] = {
        lambda: contrasts.from_patterns(rng): (46, 0.4),
        lambda: contrasts.converted(rng): (30, 0.15),
        lambda: contrasts.from_corpus(corpus, rng): (11, 0.4),
    }
    makers: list[Any] = [*singles, *twins]
    made: list[list[Pair]] = []
    while count:
        (make,) = rng.choices(makers, [*shares, *(share for share, _ in twins.values())])
        if make in twins:
            seed = rng.random()  # Twins get the same frame.
            made.append([finish(draft, random.Random(seed), twins[make][1]) for draft in make()[:count]])
        else:
            made.append([finish(make(), rng)])
        count -= len(made[-1])
    return made
