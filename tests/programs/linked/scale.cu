#include "scale.cuh"

__device__ int scale(int x) { return FACTOR * x; }
