# Build from the repository's root: docker build -f images/runner/Dockerfile .
# Behind a proxy that inspects TLS, add: --secret id=ca-bundle,src=/etc/ssl/certs/ca-certificates.crt
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim
ARG RUST_IMAGE=docker.io/library/rust:1.95-trixie
# `compiled` builds the runner here; `prebuilt` takes it from .prebuilt/runner.
ARG BINARIES=compiled

FROM ${RUST_IMAGE} AS compiled
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package runner \
 && install -D target/*/release/runner /out/runner

FROM scratch AS prebuilt
COPY .prebuilt/runner /out/runner

FROM ${BINARIES} AS binaries

FROM ${BASE_IMAGE}
RUN printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/man/*' \
      'path-exclude=/usr/share/doc/*' 'path-include=/usr/share/doc/*/copyright' > /etc/dpkg/dpkg.cfg.d/botscreen \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      python3 python3-venv git ca-certificates tzdata \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

# Debian's Node.js is past its end of life, so it comes from conda-forge, fetched by conda's own library.
RUN --mount=type=secret,id=ca-bundle \
    set -e; export HOME=/tmp/build PATH="/opt/node/bin:$PATH"; \
    if [ -s /run/secrets/ca-bundle ]; then \
      export SSL_CERT_FILE=/run/secrets/ca-bundle PIP_CERT=/run/secrets/ca-bundle NODE_EXTRA_CA_CERTS=/run/secrets/ca-bundle; \
    fi; \
    python3 -m venv /tmp/build; \
    /tmp/build/bin/pip install --quiet --only-binary :all: 'py-rattler==0.28.*' 'uv==0.13.*'; \
    install /tmp/build/bin/uv /tmp/build/bin/uvx /usr/local/bin/; \
    /tmp/build/bin/python -c "import asyncio, os, rattler; \
found = asyncio.run(rattler.solve(['conda-forge'], ['nodejs=24'], virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(found, '/opt/node', show_progress=False)); os._exit(0)"; \
    npm install --global --no-audit --no-fund npm@11; \
    ln -s /opt/node/bin/node /opt/node/bin/npm /opt/node/bin/npx /usr/local/bin/; \
    rm -rf /tmp/build /tmp/node-compile-cache /opt/node/include /opt/node/share /opt/node/lib/*.a /opt/node/lib/lib*san.so*; \
    node --version; npm --version; uv --version

RUN echo 'server:x:1000:' >> /etc/group \
 && echo 'server:x:1000:1000::/home/server:/bin/sh' >> /etc/passwd \
 && install --directory --owner=server --group=server /home/server /cache /handoff /workspace

COPY --from=binaries /out/runner /usr/local/bin/runner
USER 1000:1000
EXPOSE 7443
ENTRYPOINT ["runner"]
CMD ["run"]
