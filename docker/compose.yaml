# docker compose -f docker/compose.yaml run --rm demo        See docs/docker.md.
name: tfp

x-user: &user
  user: ${TFP_UID:-1000}:${TFP_GID:-1000}
  init: true

x-suite: &suite
  <<: *user
  image: tfp:${TFP_DISTRO:-jazzy}-${TFP_TORCH:-cpu}
  pull_policy: build
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      ROS_DISTRO: ${TFP_DISTRO:-jazzy}
      TORCH: ${TFP_TORCH:-cpu}
  stdin_open: true
  tty: true
  volumes:
    - &work ${TFP_WORK:-..}:/work

# Docker would create a missing folder as root's, where the relay could not put its socket.
x-relay-socket: &relay-socket
  type: bind
  source: /tmp/tfp-a1
  target: /tmp/tfp-a1
  bind: {create_host_path: false}

services:
  demo:
    <<: *suite
    command: tfp run tea_steeping
    network_mode: none
    shm_size: 1gb

  gpu:
    <<: *suite
    profiles: [gpu]
    image: tfp:${TFP_DISTRO:-jazzy}-cuda
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        ROS_DISTRO: ${TFP_DISTRO:-jazzy}
        TORCH: cuda
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  bench:
    <<: *suite
    profiles: [robot]
    # Fast DDS uses shared memory with whatever seems to be on the same host, so share both.
    network_mode: host
    ipc: host
    environment: [ROS_DOMAIN_ID, TFP_OVERLAY]
    group_add: [dialout, plugdev, video]
    # All of /dev with rules by kind, not `devices`, so that replugged cameras come back.
    device_cgroup_rules:
      - c 13:* rw # gamepads
      - c 81:* rw # cameras
      - c 166:* rw # ttyACM
      - c 188:* rw # ttyUSB
      - c 189:* rw # RealSense
    volumes:
      - *work
      - *relay-socket
      - /dev:/dev
      - /run/udev:/run/udev:ro
    stop_grace_period: 30s

  relay:
    <<: *user
    profiles: [robot]
    image: tfp:noetic-relay
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/noetic/Dockerfile
    # The socket is the only way in.
    network_mode: none
    environment: [A1_GRIPPER, A1_PORT]
    group_add: [dialout]
    device_cgroup_rules:
      - c 166:* rw
    volumes:
      - *relay-socket
      - /dev:/dev
      - type: bind
        source: ${A1_SDK:-../../A1_SDK}
        target: /opt/a1_sdk
        bind: {create_host_path: false}
    stop_grace_period: 30s
