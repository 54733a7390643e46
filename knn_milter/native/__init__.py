"""What compiled code is written with: the Numba decorators, intrinsics and array types."""
