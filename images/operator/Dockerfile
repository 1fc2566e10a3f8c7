# The controller, the gateway and the relay. Build it from the repository's root:
#   docker build -f images/operator/Dockerfile .
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim
ARG NODE_IMAGE=docker.io/library/node:24-trixie-slim
ARG RUST_IMAGE=docker.io/library/rust:1.95-trixie
# `compiled` builds the binaries here. `prebuilt` takes them from .prebuilt, as `make up` does.
ARG BINARIES=compiled

FROM ${NODE_IMAGE} AS console
WORKDIR /src/operator/console
COPY operator/console/package.json operator/console/package-lock.json ./
RUN npm ci --no-audit --no-fund
COPY operator/console ./
RUN npm run build

FROM ${RUST_IMAGE} AS compiled
WORKDIR /src
COPY . .
COPY --from=console /src/operator/console/dist operator/console/dist
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --workspace --bin botscreen-operator --bin screend \
    && cd "target/$(rustc --print host-tuple)/release" && cp botscreen-operator screend /

FROM scratch AS prebuilt
COPY .prebuilt/botscreen-operator .prebuilt/screend /

FROM ${BINARIES} AS binaries

FROM ${BASE_IMAGE}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates openssh-client \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt \
    && echo 'botscreen:x:65532:65532::/nonexistent:/usr/sbin/nologin' >> /etc/passwd
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/botscreen-operator"]
# The relay copies it into sandboxes.
COPY --from=binaries /screend /usr/local/lib/botscreen/
COPY --from=binaries /botscreen-operator /usr/local/bin/
