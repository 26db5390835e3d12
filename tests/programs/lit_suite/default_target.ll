; llc's default target is older than any that a release can assemble for.
; REQUIRES: ptxas
; RUN: %llc < %s -mtriple=nvptx64 | %ptxas-verify

declare float @elsewhere(float)

define float @twice(float %x) {
  %y = call float @elsewhere(float %x)
  %sum = fadd float %y, %y
  ret float %sum
}
