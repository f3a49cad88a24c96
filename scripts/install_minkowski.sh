#!/bin/sh
# Installs the optional `minkowski` back end (MinkowskiEngine, torch-scatter) and spconv, the other peer of
# `spvnas bench`, into .venv or the virtual environment given. Needs a C++ compiler and libopenblas-dev.
set -eu
bin=$(cd "${1:-$(dirname "$0")/../.venv}/bin" && pwd)

# MinkowskiEngine's setup.py calls whichever `pip` comes first, and torch looks there for ninja.
export PATH="$bin:$PATH"
export CFLAGS="-g0 ${CFLAGS:-}" CXXFLAGS="-g0 ${CXXFLAGS:-}"

# MinkowskiEngine finds its BLAS through numpy.distutils, which newer setuptools break; older ones build no wheel.
pip install ninja 'setuptools>=75,<80' spconv==2.3.8
# Both compile against the torch that is installed, so they cannot be built in isolation.
pip install --no-build-isolation --no-deps MinkowskiEngine==0.5.4 \
    --config-settings=--global-option=--cpu_only --config-settings=--global-option=--blas=openblas
FORCE_ONLY_CPU=1 pip install --no-build-isolation --no-deps torch-scatter==2.1.2
