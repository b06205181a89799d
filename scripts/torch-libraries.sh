# Source this. An image or a module may put its own CUDA, cuDNN or NCCL ahead of those that torch was built with.
LD_LIBRARY_PATH=$(printf %s "${LD_LIBRARY_PATH:-}" | tr : '\n' | { grep -viE 'cuda|cudnn|/nccl' || true; } | paste -sd: -)
export LD_LIBRARY_PATH
