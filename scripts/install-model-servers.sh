#!/bin/sh
# Installs what `npm run test:servers` runs into .tools/servers/, from conda-forge.
set -eu
cd "$(dirname "$0")/.."

# Arguments: the environment's name, then its packages. Does nothing if the environment has these packages.
create_environment() {
  prefix="$PWD/.tools/servers/$1"
  shift
  if [ "$(cat "$prefix/installed-packages" 2>/dev/null)" = "$*" ]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo 'This needs micromamba on PATH: https://mamba.readthedocs.io' >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/installed-packages"
}

# llama.cpp and Ollama ship incompatible builds of libggml, so they cannot share an environment.
create_environment llama.cpp 'llama.cpp=9222=cpu*'
create_environment ollama 'ollama=0.24.0=cpu*'
# gguf and numpy write the model. The litellm package omits the dependencies of its proxy, which follow them.
create_environment python python=3.12 litellm=1.82.6 gguf=0.17.1 numpy \
  apscheduler backoff boto3 cryptography email-validator fastapi orjson polars pyjwt \
  python-multipart pyyaml uvicorn uvloop websockets
