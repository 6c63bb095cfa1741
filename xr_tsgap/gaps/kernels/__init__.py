"""The numba loops of the gaps half, and the plain arrays that they work on.

- A kernel allocates nothing; its caller passes scratch arrays.
- Long series are worked in strips that fit the first-level cache. Table look-ups and running
  sums get a short loop of their own, so that LLVM can vectorize the others.
- Kernels that take microseconds keep the GIL, since waking another thread takes longer.
- Indices are unsigned, or count from 0 along a slice, to spare the test for negative ones.
"""
