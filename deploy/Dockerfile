# From the repository's root:
#   docker build -f deploy/Dockerfile -t tcva-sidecar:0.1.0 .
# For a closed network, add `--target with-model`: that image holds the local judge's models.
ARG PYTHON_IMAGE=python:3.13-slim-trixie

FROM ${PYTHON_IMAGE} AS build
RUN pip install --no-cache-dir "uv>=0.14,<1"
ENV UV_PROJECT_ENVIRONMENT=/opt/tcva UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# Dependencies first, so that a change to the code keeps their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --all-extras --no-install-project
COPY README.md LICENSE ./
COPY tcva tcva
COPY sidecar sidecar
RUN uv sync --frozen --no-default-groups --all-extras --no-editable

FROM build AS models
RUN TCVA_MODEL_DIR=/models /opt/tcva/bin/tcva download && chmod -R a+rX /models

FROM ${PYTHON_IMAGE} AS runtime
RUN useradd --uid 10001 --user-group --home-dir /var/cache/tcva tcva \
    && install -d -o tcva -g tcva /var/lib/tcva /var/cache/tcva \
    && install -d /etc/tcva \
    && echo '{listen: "0.0.0.0:8642", console: {url: "http://localhost:8642"}}' > /etc/tcva/tcva.yaml
COPY --from=build /opt/tcva /opt/tcva
# Only /var/lib/tcva, /var/cache/tcva and /tmp are written to, so the root can be read-only.
ENV PATH=/opt/tcva/bin:$PATH \
    HOME=/var/cache/tcva \
    TCVA_CONFIG=/etc/tcva/tcva.yaml \
    TCVA_DATA_DIR=/var/lib/tcva \
    TCVA_MODEL_DIR=/var/cache/tcva/models
# A number, so that Kubernetes can verify that it is not root.
USER 10001:10001
EXPOSE 8642
ENTRYPOINT ["tcva"]
CMD ["serve"]

FROM runtime AS with-model
# Outside /var/cache/tcva, where a volume would hide them.
COPY --from=models /models /opt/tcva-models
ENV TCVA_MODEL_DIR=/opt/tcva-models HF_HUB_OFFLINE=1

# The last stage is the default.
FROM runtime
