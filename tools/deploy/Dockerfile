# From the repository's root: docker build -f tools/deploy/Dockerfile -t twinlog .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/twinlog /usr/local/bin/twinlog
USER 65534:65534
ENTRYPOINT ["twinlog"]
CMD ["run", "/etc/twinlog/pipeline.yaml"]
