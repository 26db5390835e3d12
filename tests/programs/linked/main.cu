// Calls device functions from three other files, so it links only as relocatable device code.
#include <cstdio>

#include "scale.cuh"

__global__ void apply(int* out) { out[threadIdx.x] = square(shift(scale(threadIdx.x))); }

int main() {
  int host[4] = {}, *out = nullptr;
  cudaMalloc(&out, sizeof host);
  apply<<<1, 4>>>(out);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  if (cudaError_t error = cudaGetLastError()) {
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(error));
    return 1;
  }
  std::printf("%d %d %d %d\n", host[0], host[1], host[2], host[3]);
}
