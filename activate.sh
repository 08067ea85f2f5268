# shellcheck shell=bash disable=SC1090,SC1091
# Source this from bash or zsh for a shell with ROS 2, the workspace and `tfp`.

_tfp_activate() {
    local root="$1" mode="$2" shell=bash underlay
    [ -z "$ZSH_VERSION" ] || shell=zsh
    local workspace="$root/install/local_setup.$shell"
    [ "$mode" != --without-workspace ] || workspace=/dev/null # as `make setup` builds it
    if [ ! -f "$root/.venv/tfp/underlay" ] || [ ! -e "$workspace" ]; then
        echo "Error: the workspace is not set up. Run: make -C '$root' setup" >&2
        return 2
    fi
    underlay="$(cat "$root/.venv/tfp/underlay")"
    # The official images set ROS_DISTRO even where nothing has been sourced.
    local sourced="${ROS_DISTRO:+$AMENT_PREFIX_PATH$ROS_PACKAGE_PATH}"
    if [ -n "$sourced" ] && [[ -z "$underlay" || ":$sourced" != *":$underlay"* ]]; then
        echo "Error: ROS $ROS_DISTRO is sourced, but the workspace was set up for" \
            "${underlay:-the ROS wheels}. Open a shell without it, or run:" \
            "make -C '$root' distclean setup" >&2
        return 2
    fi

    . "$root/.venv/bin/activate"
    if [ -z "$underlay" ]; then
        # The wheels extend LD_LIBRARY_PATH as Python starts, unless they find this mark.
        unset _ROS_WHEELS_BOOTSTRAP_COMPLETE
        if [[ ":$AMENT_PREFIX_PATH:" != *":$root/.venv:"* ]]; then
            export AMENT_PREFIX_PATH="$root/.venv${AMENT_PREFIX_PATH:+:$AMENT_PREFIX_PATH}"
            export CMAKE_PREFIX_PATH="$root/.venv${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
        fi
    elif [ -z "$sourced" ]; then
        . "$underlay/setup.$shell"
    fi
    . "$workspace"
    # Over the wheels colcon leaves an empty entry, which would load libraries from any folder.
    LD_LIBRARY_PATH="${LD_LIBRARY_PATH%:}"
}

# ROS's scripts read unset variables, so `set -u` is lifted while they run.
_tfp_with_unset_allowed() {
    local options="$-" result=0
    set +u
    _tfp_activate "$@" || result=$?
    [[ "$options" != *u* ]] || set -u
    unset -f _tfp_activate _tfp_with_unset_allowed
    return "$result"
}

_tfp_with_unset_allowed "$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd -P)" "${1:-}"
