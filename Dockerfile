# One image for the server, the workers and every other command. See docs/deployment.md.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
FROM ${PYTHON_IMAGE}

COPY requirements.txt /opt/escapement/
RUN pip install --no-cache-dir --disable-pip-version-check --requirement /opt/escapement/requirements.txt

COPY . /opt/escapement
# A checkout keeps the umask of whoever cloned it.
RUN chmod -R a+rX,go-w /opt/escapement \
    && python -m compileall -q -x /scenarios/library/ /opt/escapement \
    && install -m 755 /opt/escapement/deploy/escapement /usr/local/bin/escapement \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data escapement \
    && install -d -m 700 -o escapement -g escapement /data /data/blobs

ENV ESCAPEMENT_HOME=/data ESCAPEMENT_SANDBOX=docker PYTHONPATH=/opt/escapement PYTHONUNBUFFERED=1
USER escapement
CMD ["escapement", "up", "--host", "0.0.0.0"]
