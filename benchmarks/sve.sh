#!/bin/bash
# Runs benchmarks/sve.py on an emulated ARM processor with SVE, from an x86 Linux host.
#
#     bash benchmarks/sve.sh FOLDER [repaired | unrepaired]
#
# It needs micromamba and pip, and installs an emulator, Python and the libraries into FOLDER.
# The emulator is conda-forge's, because qemu 7.2, which Debian 12 has, does not know the Neoverse V1.
set -euo pipefail
folder=$(realpath -m "${1:?name a folder for the emulator and its Python}")
cd "$(dirname "$0")/.."

[ -d "$folder/qemu" ] || micromamba create -qy -p "$folder/qemu" -c conda-forge qemu-execve-aarch64
[ -d "$folder/arm" ] || micromamba create -qy -p "$folder/arm" -c conda-forge --platform linux-aarch64 \
    python=3.11 libstdcxx libgomp sysroot_linux-aarch64
install() {
    python3 -m pip install --quiet --target "$folder/site" --only-binary :all: --python-version 3.11 \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 "$@"
}
[ -d "$folder/site/numba" ] || install --constraint constraints.txt numba scipy pydantic pooch pyyaml
# Torch only serves as the reference. This release has a small ARM wheel, without CUDA.
[ -d "$folder/site/torch" ] || install --no-deps torch==2.9.1 sympy 'mpmath<1.4' filelock fsspec networkx jinja2 markupsafe

# It is also `sys.executable`, so that the self-check's processes are emulated too.
python=$folder/arm/bin/emulated-python
cat >"$python" <<END
#!/bin/sh
exec "$folder/qemu/bin/qemu-execve-aarch64" -cpu neoverse-v1 -L "$folder/arm/aarch64-conda-linux-gnu/sysroot" \\
    -E LD_LIBRARY_PATH="$folder/arm/lib" -0 "$python" "$folder/arm/bin/python3.11" "\$@"
END
chmod +x "$python"
PYTHONPATH=$folder/site "$python" -m benchmarks.sve "${@:2}"
