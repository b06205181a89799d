#!/usr/bin/env bash
# The set-up steps behind the Makefile. Each is safe to repeat, and runs under macOS's bash 3.2.
# Usage: setup.sh venv | python REQUIREMENT | prolog | seaweedfs | chromium | latex
# Set PYTHON to choose the interpreter, and TORCH=cuda or TORCH=cpu to choose the build of torch.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="$PWD/.tools/bin:$PATH"

CPU_WHEELS=${CPU_WHEELS:-https://download.pytorch.org/whl/cpu}

have() { command -v "$1" >/dev/null 2>&1; }
say() { printf 'setup: %s\n' "$*" >&2; }
fail() { say "$*"; exit 2; }

apt_install() {
    have apt-get || return 1
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if [ "$(id -u)" != 0 ]; then
        have sudo || return 1
        say "installing $* with sudo apt-get"
        sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; } || return 1
        apt=(sudo "${apt[@]}")
    fi
    "${apt[@]}" update || say "apt-get update failed; trying the package lists as they are"
    "${apt[@]}" install -y --no-install-recommends "$@"
}

brew_install() { have brew && brew install "$@"; }

# conda_install FOLDER PACKAGE
conda_install() {
    local tool
    for tool in micromamba mamba conda; do
        have "$tool" || continue
        say "installing $2 from conda-forge into $1"
        rm -rf "$1"
        "$tool" create --quiet --yes --prefix "$PWD/$1" --override-channels --channel conda-forge "$2" && return
    done
    return 1
}

# expose PROGRAM: put a program of this checkout on the Makefile's PATH.
expose() { mkdir -p .tools/bin && ln -sf "../../$1" .tools/bin/; }

find_python() {
    local python
    for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 .tools/python/bin/python; do
        if "$python" -c 'import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            printf '%s\n' "$python"
            return
        fi
    done
    return 1
}

make_venv() {
    .venv/bin/python -m pip --version >/dev/null 2>&1 && return
    find_python >/dev/null ||
        { apt_install python3 python3-venv && find_python >/dev/null; } ||
        brew_install python@3.12 ||
        conda_install .tools/python python=3.12 ||
        true
    local python
    python=$(find_python) || fail "Python 3.11 or newer is needed, with its venv module." \
        "Install it (Debian: apt-get install python3-venv; macOS: brew install python@3.12)" \
        "or name it: make PYTHON=/path/to/python3."
    "$python" -m venv .venv
}

# A login node of Slurm has no GPU, but shares its environment with nodes that do.
wants_cpu_torch() {
    [ "$(uname)" = Linux ] || return 1
    case "${TORCH:-}" in cpu) return 0 ;; cuda) return 1 ;; esac
    ! have sbatch && ! nvidia-smi -L >/dev/null 2>&1
}

setup_python() {
    make_venv
    local pip=(.venv/bin/python -m pip --disable-pip-version-check)
    if wants_cpu_torch; then
        # shellcheck disable=SC2046 # Two requirements.
        "${pip[@]}" install --no-compile --no-deps --retries 0 --timeout 15 --index-url "$CPU_WHEELS" \
            $(sed -nE 's/^(torch|torchvision)==.*/&+cpu/p' requirements.lock) 2>/dev/null ||
            say "no CPU build of torch can be had from $CPU_WHEELS, so the larger CUDA build is installed"
    elif "${pip[@]}" freeze | grep '^torch==.*+cpu$' >/dev/null; then
        "${pip[@]}" uninstall --yes torch torchvision
    fi
    "${pip[@]}" install --no-compile --constraint requirements.lock --editable "$1"
    # pip would compile on one core, and the libraries' own tests too. Some files are templates, and do not compile.
    .venv/bin/python -m compileall -qq -j 0 -x 'site-packages/.*/tests/' .venv/lib || true
}

setup_prolog() {
    have swipl && return
    apt_install swi-prolog-nox ||
        brew_install swi-prolog ||
        { { [ -x .venv/swipl/bin/swipl ] || conda_install .venv/swipl swi-prolog; } &&
            expose .venv/swipl/bin/swipl; } ||
        fail "SWI-Prolog could not be installed. Install it (Debian: apt-get install swi-prolog-nox;" \
            "macOS: brew install swi-prolog), or install micromamba, which needs no root, and run make again."
}

setup_seaweedfs() {
    have weed && return
    { conda_install .tools/seaweedfs seaweedfs && expose .tools/seaweedfs/bin/weed; } ||
        brew_install seaweedfs ||
        say "SeaweedFS could not be installed, so the S3 tests will be skipped. To run them, put weed on" \
            "your PATH, or install micromamba and run: bash scripts/setup.sh seaweedfs"
}

setup_chromium() {
    have chromium && return
    apt_install chromium ||
        say "Chromium could not be installed, so the report's browser tests will be skipped. To run them," \
            "put chromium on your PATH."
}

setup_latex() {
    have pdflatex && kpsewhich booktabs.sty >/dev/null && return
    apt_install texlive-latex-recommended ||
        say "LaTeX could not be installed, so the tests that compile tables will be skipped. To run them," \
            "put pdflatex on your PATH, with the package booktabs."
}

case "${1:-}" in
    venv) make_venv ;;
    python) setup_python "${2:-.}" ;;
    prolog) setup_prolog ;;
    seaweedfs) setup_seaweedfs ;;
    chromium) setup_chromium ;;
    latex) setup_latex ;;
    *) fail "usage: setup.sh venv | python REQUIREMENT | prolog | seaweedfs | chromium | latex" ;;
esac
