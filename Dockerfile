FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/gatlab \
    && /opt/gatlab/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim AS base
# numba's threads run on OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/gatlab gatlab
COPY --from=build /opt/gatlab /opt/gatlab
# The installed packages are read-only, so compiled kernels are cached in the user's folder.
ENV PATH=/opt/gatlab/bin:$PATH \
    GATLAB_HOME=/var/lib/gatlab \
    NUMBA_CACHE_DIR=/var/lib/gatlab/numba
WORKDIR /var/lib/gatlab
EXPOSE 8000
CMD ["gatlab", "serve", "--host", "0.0.0.0"]

FROM base AS gpu
# Triton compiles a C launcher for each kernel at run time. torch brings the CUDA libraries.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
USER gatlab

FROM base AS cpu
USER gatlab
