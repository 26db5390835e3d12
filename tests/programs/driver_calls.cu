// Calls the driver under a plain, a versioned and a per-thread name.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <cuda.h>

__global__ void mark(int* flag) { *flag = 1; }

int main() {
    CUdeviceptr memory;
    return cuInit(0) || cuMemAlloc(&memory, 4) || cuStreamSynchronize(0);
}
