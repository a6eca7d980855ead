# Stands in for python:3.11-slim-bookworm: `python` and a `pip` that installs into /usr/local.
ARG BASE
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates netbase python3-venv tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /usr/local
# Where no registry is reachable, packages often come through a mirror with a certificate of its own.
COPY host-ca.crt /etc/ssl/host-ca.crt
ENV LANG=C.UTF-8 PIP_CERT=/etc/ssl/host-ca.crt
CMD ["python3"]
