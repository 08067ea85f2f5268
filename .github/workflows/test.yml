name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # The CPU build of torch, which is several gigabytes smaller.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  installed:
    name: ROS ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=2g --init
    steps:
      - uses: actions/checkout@v4
      # The ROS 1 link's tests skip here, and run in the next job.
      - name: Test and run the demo
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test demo

  wheels:
    name: ROS wheels, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    container:
      # Debian 12 packages rospy, which the ROS 1 link's tests need.
      image: python:${{ matrix.python }}-bookworm
      options: --shm-size=2g --init
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  containers:
    name: Docker images, ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    env:
      TFP_DISTRO: ${{ matrix.distro }}
    steps:
      - uses: actions/checkout@v4
      - run: shellcheck -x activate.sh .ci/run docker/entrypoint docker/install-udev-rules docker/noetic/start-a1
      - run: docker compose -f docker/compose.yaml build relay
      - name: Steep tea with tfp run and with ros2 launch
        run: |
          TFP_UID="$(id -u)" TFP_GID="$(id -g)"
          export TFP_UID TFP_GID
          demo=(docker compose -f docker/compose.yaml run --rm -T demo)
          "${demo[@]}"
          "${demo[@]}" ros2 launch tfp_policy tea_steeping.launch.py
