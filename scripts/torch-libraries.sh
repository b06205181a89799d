# Source this. An image or a module may put its own CUDA, cuDNN or NCCL ahead of those that torch was built with.
# A folder with the driver stays, such as NVIDIA's forward-compatible one in cuda/compat. Stubs only look like it.
LD_LIBRARY_PATH=$(
    printf '%s\n' "${LD_LIBRARY_PATH:-}" | tr : '\n' | while IFS= read -r folder; do
        if printf %s "$folder" | grep -qiE 'cuda|cudnn|/nccl'; then
            case $folder in */stubs | */stubs/) continue ;; esac
            [ -e "$folder/libcuda.so.1" ] || continue
        fi
        printf '%s\n' "$folder"
    done | paste -sd: -
)
export LD_LIBRARY_PATH
