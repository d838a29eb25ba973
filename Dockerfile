FROM python:3.11-slim-bookworm AS base
# numba's threads run on OpenMP. The font has Chinese and Japanese characters, for names in figures.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 fonts-droid-fallback \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/gatlab gatlab \
    && python -m venv /opt/gatlab
# The installed packages are read-only, so compiled kernels are cached in the user's folder.
ENV PATH=/opt/gatlab/bin:$PATH \
    GATLAB_HOME=/var/lib/gatlab \
    NUMBA_CACHE_DIR=/var/lib/gatlab/numba
COPY constraints.txt /source/
WORKDIR /var/lib/gatlab
EXPOSE 8000
CMD ["gatlab", "serve", "--host", "0.0.0.0"]

# Each image takes torch alone from the index that has the right build, and the rest from PyPI.

FROM base AS gpu
# Triton compiles a C launcher for each kernel at run time.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
ARG GATLAB_GPU_TORCH_INDEX=https://pypi.org/simple
RUN pip install --no-cache-dir --constraint /source/constraints.txt --no-deps --index-url "$GATLAB_GPU_TORCH_INDEX" torch
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source
USER gatlab

FROM base AS cpu
ARG GATLAB_CPU_TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --constraint /source/constraints.txt --no-deps --index-url "$GATLAB_CPU_TORCH_INDEX" torch
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source
USER gatlab
