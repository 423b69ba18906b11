# Builds what "make image" builds. For the Terraform variant: --build-arg ENGINE=terraform
ARG ENGINE=opentofu

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/terrajob-dispatcher ./cmd/terrajob-job

FROM debian:bookworm-slim AS base
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates curl git netbase openssh-client \
  && rm -rf /var/lib/apt/lists/* \
  && groupadd --gid 65532 runner \
  && useradd --uid 65532 --gid 65532 --home-dir /home/runner --create-home --shell /bin/bash runner

FROM base AS opentofu
COPY --from=ghcr.io/opentofu/opentofu:1.11.5-minimal /usr/local/bin/tofu /usr/local/bin/

FROM base AS terraform
COPY --from=hashicorp/terraform:1.15.5 /bin/terraform /usr/local/bin/

FROM ${ENGINE}
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/terrajob-dispatcher"]
