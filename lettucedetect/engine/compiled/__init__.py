"""ModernBERT's int8 layers as kernels that Numba compiles on first use, for CPUs with AVX-512 VNNI.

Each kernel takes a few tokens through several operations while they are in cache. All products are sums of
integers, which are exact, so a token's result does not depend on the tokens beside it.
"""
