# Stand-ins for the images on Docker Hub, made from Debian's packages. Each stage is named for its image.

FROM debian AS python-3.11-slim-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv python-is-python3
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LANG=C.UTF-8 \
    PIP_CERT=/etc/ssl/certs/ca-certificates.crt

# Release 0.1.0 builds on this one. It cannot choose torch's build, and would download all of CUDA.
FROM python-3.11-slim-bookworm AS python-3.11-slim
ARG GATLAB_CPU_TORCH_INDEX
ENV PIP_FIND_LINKS=$GATLAB_CPU_TORCH_INDEX/torch/

FROM debian AS redis-7
RUN apt-get update && apt-get install --yes --no-install-recommends redis-server
USER redis

FROM debian AS postgres-15
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-15 \
    && install --directory --owner postgres --mode 700 /var/lib/postgresql/data \
    && pg_dropcluster 15 main
ENV PATH=/usr/lib/postgresql/15/bin:/usr/bin PGDATA=/var/lib/postgresql/data
COPY start-postgres /
USER postgres
CMD ["bash", "/start-postgres"]
