# The Cluster Autoscaler release. Its minor version should be that of the cluster.
ARG CA_VERSION=v1.36.1
# Replace these to pull from a mirror or to pin a digest.
ARG CA_IMAGE=registry.k8s.io/autoscaling/cluster-autoscaler:${CA_VERSION}
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static:nonroot

FROM ${CA_IMAGE} AS upstream

# Go cross-compiles, so no stage runs under emulation.
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
ARG TARGETARCH
ARG VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} go build -tags grpcnotrace -trimpath \
        -ldflags "-s -w -X github.com/azureautoscaler/azure-autoscaler/internal/version.release=${VERSION}" \
        -o /out/cluster-autoscaler ./cmd/azure-autoscaler
# Under its own name the binary has all its commands; under the other it is `run`.
RUN ln -s cluster-autoscaler /out/azure-autoscaler

FROM ${BASE_IMAGE}
COPY --from=upstream /cluster-autoscaler /cluster-autoscaler-upstream
COPY --from=build /out/ /
COPY LICENSE /LICENSE
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# As in the official image: manifests run ./cluster-autoscaler, and there is no entry point.
WORKDIR /
CMD ["/cluster-autoscaler"]
