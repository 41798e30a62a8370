# The workers, the gRPC service and the command line. Build from the repository's root.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/gridtally \
    && /opt/gridtally/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
# Invoices print customers' names in any script with these fonts.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/gridtally /opt/gridtally
# No account of the host should have this group. See docker-compose.yml.
RUN groupadd --gid 60578 gridtally \
    && useradd --system --gid gridtally --create-home --home-dir /var/lib/gridtally gridtally
ENV PATH=/opt/gridtally/bin:$PATH GRIDTALLY_HOME=/var/lib/gridtally
USER gridtally
VOLUME /var/lib/gridtally
ENTRYPOINT ["gridtally"]
CMD ["--help"]
