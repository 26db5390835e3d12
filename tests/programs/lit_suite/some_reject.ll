; CUDA 12.8 to 13.0 refuse a comment that is not ASCII. Older and newer releases take it.
; RUN: %llc < %s -mtriple=nvptx64 | %ptxas-verify

define ptx_kernel void @accent() {
  call void asm sideeffect "// caf\C3\A9", ""()
  ret void
}
