"""How hot loops are compiled. They are cached on disk, so that only the first start pays."""

from numba import njit
from numba.extending import register_jitable

kernel = njit(cache=True, nogil=True, error_model="numpy")
# For one that only kernels call and that allocates nothing. Counting references to its arrays would cost more than
# its work, and wrappers for calls from Python would take longer to compile than it does.
inner_kernel = register_jitable(error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
