#!/usr/bin/env bash
# Usage: install.sh PYTHON FOLDER
# Unpacks Debian's arm64 Python and the aarch64 wheels into FOLDER. It needs no root, and apt keeps
# its lists in FOLDER too, so the host's packages and architectures stay as they are.
set -euo pipefail
for program in apt-get qemu-aarch64; do
  if ! command -v "$program" >/dev/null; then
    echo "The ARM tests need Debian and its qemu-user package, but $program was not found." >&2
    exit 1
  fi
done
mkdir -p "$2"
folder=$(realpath "$2")
root=$folder/root

rm -rf "$folder/apt" "$root" "$folder/wheels"
"$1" -m venv --clear "$folder/host"
python=$folder/host/bin/python
mkdir -p "$folder"/apt/{lists,archives}/partial "$root"
touch "$folder/apt/status"
# The host's settings give the mirrors. Its hooks would clean or refresh the host's own folders.
cat >"$folder/apt/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
#clear DPkg;
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
Acquire::Languages "none";
Dir::Cache "$folder/apt";
Dir::State "$folder/apt";
Dir::State::status "$folder/apt/status";
END
apt=(apt-get --quiet=2 --config-file "$folder/apt/apt.conf")
# A source that has nothing to do with Python may fail. If Debian's does, the next step says so.
"${apt[@]}" update || true
"${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6
for package in "$folder"/apt/archives/*.deb; do
  dpkg-deb --extract "$package" "$root"
done
rm -rf "$folder/apt"
# Since Debian 13 the loader is unpacked under /usr, but programs still name it under /lib.
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"

version=$(readlink "$root/usr/bin/python3")
# Installing would have compiled the standard library, which is slow to do under emulation.
"$python" -m compileall -qq "$root/usr/lib/$version" || true
# Given a platform, pip takes no wheel for an older glibc unless that is named too.
glibc=$(qemu-aarch64 -L "$root" "$root/usr/bin/python3" -c \
  'import platform; print(platform.libc_ver()[1])')
platforms=(--platform manylinux2014_aarch64)
for minor in $(seq 17 "${glibc#2.}"); do
  platforms+=(--platform "manylinux_2_${minor}_aarch64")
done
"$python" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
  >"$folder/requirements.txt"
"$python" -m pip install --quiet --constraint constraints.txt --target "$folder/wheels" \
  --only-binary :all: --python-version "${version#python}" "${platforms[@]}" \
  --requirement "$folder/requirements.txt" hypothesis pandas pyarrow pytest
