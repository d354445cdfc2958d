# From the repository's root: docker build -f deploy/Dockerfile -t auditsift .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
# This includes .git, from which Go stamps the version.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /image/usr/bin/auditsift ./cmd/auditsift
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -o 65532 -g 65532 /image/var/lib/auditsift

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
WORKDIR /var/lib/auditsift
ENV AUDITSIFT_DATA_DIR=/var/lib/auditsift
EXPOSE 8080 4222
ENTRYPOINT ["/usr/bin/auditsift"]
