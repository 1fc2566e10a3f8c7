# The controller and the gateway. Build it from the repository's root:
#   docker build -f images/operator/Dockerfile .
ARG BASE_IMAGE=debian:trixie-slim
# `compiled` builds the binary here. `prebuilt` takes it from .prebuilt, as `make up` does.
ARG BINARIES=compiled

FROM node:24-trixie-slim AS console
WORKDIR /src/operator/console
COPY operator/console/package.json operator/console/package-lock.json ./
RUN npm ci --no-audit --no-fund
COPY operator/console ./
RUN npm run build

FROM rust:1.95-trixie AS compiled
WORKDIR /src
COPY . .
COPY --from=console /src/operator/console/dist operator/console/dist
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --workspace --bin botscreen-operator \
    && cp "target/$(rustc --print host-tuple)/release/botscreen-operator" /

FROM scratch AS prebuilt
COPY .prebuilt/botscreen-operator /

FROM ${BINARIES} AS binaries

FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt \
    && useradd --uid 65532 --no-create-home --no-log-init --shell /usr/sbin/nologin botscreen
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/botscreen-operator"]
COPY --from=binaries /botscreen-operator /usr/local/bin/
