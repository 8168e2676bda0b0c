# From the root of the checkout:
#   docker build --file infra/Dockerfile --target cpu --tag "nightfuse-cpu:$(git rev-parse --short HEAD)" .
#   docker build --file infra/Dockerfile --target gpu --tag "nightfuse-gpu:$(git rev-parse --short HEAD)" .

# pip takes its versions from PIP_CONSTRAINT.
# hadolint global ignore=DL3013

# Add @sha256:... to build on the very same base again.
ARG BASE=python:3.11-slim-bookworm
# hadolint ignore=DL3006
FROM ${BASE} AS base
# Wheels need the two libraries, KubeRay's probes need wget, and Ray's launcher needs the rest.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libexpat1 libgomp1 openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 nightfuse
COPY constraints.txt /opt/nightfuse/
ENV PIP_CONSTRAINT=/opt/nightfuse/constraints.txt \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0
WORKDIR /home/nightfuse
CMD ["nightfuse", "--help"]

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source

# PyPI's torch brings its own CUDA libraries, so a node needs only NVIDIA's driver and toolkit.
FROM base AS gpu
# For a V100 or P100: https://download.pytorch.org/whl/cu126
ARG TORCH_INDEX=https://pypi.org/simple
RUN pip install --no-deps --index-url "$TORCH_INDEX" torch
# Such as [gcs,azure]. This step also brings torch's own dependencies.
ARG EXTRAS=""
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install "$(echo /wheels/*.whl)$EXTRAS"
# Without the first, NVIDIA's runtime shows a container no GPU. Some clusters mount the driver at
# /usr/local/nvidia instead, where nothing looks unless told to.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    PATH=$PATH:/usr/local/nvidia/bin
USER 1000

FROM base AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# That index may lack the pinned versions of torch's dependencies, which the next step brings.
RUN pip install --no-deps --index-url "$TORCH_INDEX" torch
ARG EXTRAS=""
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install "$(echo /wheels/*.whl)$EXTRAS"
USER 1000
