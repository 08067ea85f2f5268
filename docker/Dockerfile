# The suite on the official ROS base. Build from the repository's root; see docs/docker.md.

# jazzy or humble
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /opt/tfp

# So that `ros2 bag` opens takes. Humble's base image reads only SQLite bags.
RUN apt-get update \
    && apt-get install -y --no-install-recommends "ros-$ROS_DISTRO-rosbag2-storage-mcap" \
    && rm -rf /var/lib/apt/lists/*

# cpu or cuda. PyPI's torch carries its own CUDA libraries, so both share one base image.
ARG TORCH=cpu
COPY requirements requirements
COPY scripts scripts
# With no sources yet this installs only the dependencies, in a layer that outlives code changes.
RUN case "$TORCH" in \
        cpu) export PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu ;; \
        cuda) ;; \
        *) echo "TORCH must be cpu or cuda" >&2; exit 2 ;; \
    esac \
    && source "/opt/ros/$ROS_DISTRO/setup.bash" \
    && PIP_NO_CACHE_DIR=1 python3 scripts/bootstrap.py \
    && rm -rf /var/lib/apt/lists/*

COPY . .
RUN source "/opt/ros/$ROS_DISTRO/setup.bash" && make setup \
    && chmod -R a+rX activate.sh checkpoints config docker launch src

# Any user id can run the image, so that recordings belong to whoever made them.
ENV HOME=/tmp USER=tfp NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility
RUN install -d -m 1777 /work
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["/opt/tfp/docker/entrypoint"]
CMD ["bash"]
