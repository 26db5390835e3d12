#define FACTOR 3

__device__ int scale(int x);
__device__ int shift(int x);
__device__ int square(int x);
