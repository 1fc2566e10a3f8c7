# Build from the repository's root: docker build -f images/desktop/Dockerfile .
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim
ARG RUST_IMAGE=docker.io/library/rust:1.95-trixie
# `compiled` builds screend here; `prebuilt` takes it from .prebuilt/screend.
ARG BINARIES=compiled

FROM ${RUST_IMAGE} AS compiled
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package screend \
 && install -D target/*/release/screend /out/screend

FROM scratch AS prebuilt
COPY .prebuilt/screend /out/screend

FROM ${BINARIES} AS binaries

FROM ${BASE_IMAGE}
RUN printf '%s\n' force-unsafe-io 'path-exclude=/usr/share/man/*' 'path-exclude=/usr/share/help/*' \
      'path-exclude=/usr/share/doc/*' 'path-include=/usr/share/doc/*/copyright' > /etc/dpkg/dpkg.cfg.d/botscreen \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      tigervnc-standalone-server xkb-data x11-xkb-utils dbus-daemon dbus-session-bus-common dbus-x11 \
      xfwm4 xfdesktop4 xfce4-panel xfce4-settings xfconf xfce4-terminal thunar mousepad \
      chromium xdg-utils ca-certificates \
      adwaita-icon-theme elementary-xfce-icon-theme librsvg2-common \
      fonts-dejavu-core fonts-liberation fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
      tzdata locales curl less nano procps unzip \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
      /usr/share/icons/elementary-xfce-hidpi /usr/share/fonts/opentype/noto/NotoSerifCJK* \
 && localedef -i en_US -f UTF-8 en_US.UTF-8

# Image layers keep whole seconds, and fontconfig rebuilds a cache whose folder's time has changed.
RUN find /usr/share/fonts /usr/local/share/fonts -type d -exec touch --date=@1700000000 {} + \
 && fc-cache --really-force --system-only \
 && echo 'bot:x:1000:' >> /etc/group \
 && echo 'bot:x:1000:1000::/profile/home:/bin/bash' >> /etc/passwd \
 && install --directory --owner=bot --group=bot /profile /workspace

# screend carries Xfce's settings (images/desktop/settings) and writes them at each start.
COPY --from=binaries /out/screend /usr/local/bin/screend
USER 1000:1000
EXPOSE 7443
ENTRYPOINT ["screend"]
