#!/bin/sh
# Installs what `npm run test:workflows` runs into .tools/, from conda-forge.
set -eu
cd "$(dirname "$0")/.."

if ! command -v micromamba >/dev/null; then
  echo 'This needs micromamba on PATH: https://mamba.readthedocs.io' >&2
  exit 1
fi
micromamba create --yes --quiet --prefix "$PWD/.tools" --override-channels --channel conda-forge \
  act=0.2.87 actionlint=1.7.12
