# Debian 12 has Python 3.11, the last that pyradiomics builds on.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev python3-venv
WORKDIR /source
COPY . .
ENV PATH=/opt/radscore/bin:$PATH PIP_CONSTRAINT=/source/constraints.txt PIP_NO_CACHE_DIR=1
# pyradiomics imports NumPy while it builds, and does not say so.
RUN python3 -m venv /opt/radscore \
    && pip install --upgrade setuptools wheel \
    && pip install --no-build-isolation '.[cluster]' \
    && pip install --no-build-isolation pyradiomics \
    && RADSCORE_KERNELS=/cache/kernels python deploy/compile_kernels.py

FROM python
RUN groupadd --gid 10001 radscore \
    && useradd --uid 10001 --gid radscore --home-dir /var/lib/radscore \
        --shell /usr/sbin/nologin radscore \
    && install --directory --owner radscore --group radscore --mode 700 \
        /var/lib/radscore /var/cache/radscore
COPY --from=build /opt/radscore /opt/radscore
COPY --from=build --chown=10001:10001 /cache /var/cache/radscore
COPY deploy/health_check.py /opt/radscore/
ENV PATH=/opt/radscore/bin:$PATH XDG_CACHE_HOME=/var/cache RADSCORE_CONFIG=/etc/radscore/site.yaml
USER 10001:10001
WORKDIR /var/lib/radscore
# Kernels are for one kind of processor. On another they are compiled once, and kept in the cache.
VOLUME ["/var/lib/radscore", "/var/cache/radscore"]
EXPOSE 11112 8104
HEALTHCHECK --interval=30s --timeout=15s --start-period=120s \
    CMD ["python", "/opt/radscore/health_check.py"]
ENTRYPOINT ["tini", "--", "radscore"]
CMD ["serve"]
