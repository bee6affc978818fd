"""How hot loops are compiled. They are cached on disk, so that only the first start pays."""

from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy")
# For one that allocates nothing. Counting references to its arrays would cost more than its work.
inner_kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
