#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image.
set -euo pipefail
root=${AUTOGRADER_ROOT:-/autograder}
umask 022

id {{ user }} >/dev/null 2>&1 ||
    useradd --system --no-create-home --shell /usr/sbin/nologin {{ user }}

# Submissions run as that user, so the interpreter must not lie in root's home.
find_python() {
    for python in /usr/{,local/}bin/python3{.14,.13,.12,.11,} "$root"/python/*/bin/python3; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
        then
            echo "$python"
            return
        fi
    done
    return 1
}

# Gradescope's images are Ubuntu, Fedora or Rocky Linux.
if ! find_python; then
    if command -v apt-get >/dev/null; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y python3 python3-venv
    else
        dnf install -y python3.13 || dnf install -y python3.12 || dnf install -y python3.11
    fi
fi
if ! find_python; then
    # Ubuntu 22.04, the default image, has only Python 3.10.
    /usr/bin/python3 -m venv "$root/uv"
    "$root/uv/bin/pip" install uv
    UV_PYTHON_INSTALL_DIR="$root/python" "$root/uv/bin/uv" python install 3.13 ||
        DEBIAN_FRONTEND=noninteractive apt-get install -y python3.11 python3.11-venv
fi

"$(find_python)" -m venv "$root/venv"
"$root/venv/bin/pip" install --no-cache-dir \
    -r "$root/source/requirements.txt" -r "$root/source/course-requirements.txt"
"$root/venv/bin/python" -m compileall -q "$root/source/packages"
PYTHONPATH="$root/source/packages" "$root/venv/bin/python" -P -c 'import tdcheck.grading.gradescope'
