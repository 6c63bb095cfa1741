"""The stages of a simulation on dask arrays. Every task calls the in-memory code.

Values are only ever touched chunk by chunk. What patterns need as whole series, and dask must
therefore shuffle when time is chunked, is the two-byte levels and the mask.
"""
