; PTX 8.0, which CUDA 11.8 does not know.
; RUN: %if ptxas %{ %llc < %s -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx80 | %ptxas-verify -arch=sm_90 %}
; RUN: %llc < %s -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx80 -o %t.ptx
; RUN: %ptxas -arch=sm_90 %t.ptx -o %t.cubin

declare i32 @llvm.nvvm.read.ptx.sreg.clusterid.x()

define ptx_kernel void @cluster(ptr %out) {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.clusterid.x()
  store i32 %id, ptr %out
  ret void
}
