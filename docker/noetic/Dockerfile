# Galaxea's ROS 1 driver and joint tracker, behind TFP's relay. Build from the repository's root.
# The SDK has no licence to redistribute it, so it is mounted at /opt/a1_sdk instead of copied.
FROM ros:noetic-ros-base-focal

# What the SDK's prebuilt programs link to.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        libassimp5 \
        libboost-log1.71.0 \
        libgomp1 \
        liboctomap-dev \
        ros-noetic-interactive-markers \
        ros-noetic-kdl-parser \
        ros-noetic-trac-ik-lib \
        ros-noetic-urdf \
    && rm -rf /var/lib/apt/lists/*

COPY src/a1_driver/a1_driver/relay /opt/tfp/a1_relay
COPY docker/noetic/a1.launch docker/noetic/start-a1 /opt/tfp/
RUN chmod -R a+rX /opt/tfp

ENV A1_SDK=/opt/a1_sdk HOME=/tmp PYTHONPATH=/opt/tfp
USER 1000:1000
ENTRYPOINT ["/ros_entrypoint.sh", "/opt/tfp/start-a1"]
