# From the root of the checkout:
#   docker build --file infra/Dockerfile --target cpu --tag nightfuse:cpu .
#   docker build --file infra/Dockerfile --target gpu --tag nightfuse:gpu .

# pip takes its versions from PIP_CONSTRAINT.
# hadolint global ignore=DL3013

FROM python:3.11-slim-bookworm AS base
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
RUN pip install torch
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install /wheels/*.whl
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# That index may lack the pinned versions of torch's dependencies, which the next step brings.
RUN pip install --no-deps --index-url "$TORCH_INDEX" torch
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install /wheels/*.whl
USER 1000
