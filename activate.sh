# shellcheck shell=bash disable=SC1090,SC1091
# Source this from bash or zsh for a shell with ROS 2, the workspace and `tfp`.

_tfp_activate() {
    local root="$1" shell=bash
    [ -n "${ZSH_VERSION:-}" ] && shell=zsh
    if [ ! -f "$root/install/local_setup.$shell" ]; then
        echo "Error: $root is not set up. Run: make -C $root setup" >&2
        return 2
    fi
    . "$root/.venv/bin/activate"
    export AMENT_PREFIX_PATH="$root/.venv" CMAKE_PREFIX_PATH="$root/.venv"
    . "$root/install/local_setup.$shell"
}
_tfp_activate "$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd -P)"
