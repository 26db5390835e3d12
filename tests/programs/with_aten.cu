#include <ATen/cuda/CUDAContext.h>

__global__ void mark(int* flag) { *flag = 1; }

extern "C" void launch(int* flag) { mark<<<1, 1, 0, at::cuda::getCurrentCUDAStream()>>>(flag); }
