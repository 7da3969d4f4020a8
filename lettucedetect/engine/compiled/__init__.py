"""Kernels that Numba compiles on first use, and keeps on the disk. They are imported only where they run.

Most of them make up ModernBERT's int8 layer for CPUs with AVX-512 VNNI. Each takes a few tokens through
several operations while they are in cache. Its products are sums of integers, which are exact, so a token's
result does not depend on the tokens beside it.
"""
