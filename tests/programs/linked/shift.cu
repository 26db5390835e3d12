#include "scale.cuh"

__device__ int shift(int x) { return x + 7; }
