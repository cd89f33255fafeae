# Where `make tools` puts the control plane, Helm and the linter.
export TOOLS_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/azure-autoscaler/tools
FUZZ_TIME ?= 5s

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# gRPC's trace pages need html/template, and with that in the program the linker must keep every exported method.
.PHONY: build
build: ## Build bin/azure-autoscaler
	CGO_ENABLED=0 go build -tags grpcnotrace -o bin/ ./cmd/azure-autoscaler

.PHONY: test
test: ## Run the tests; those that need more than Go skip
	go test ./...

.PHONY: tools
tools: ## Install what lint, generate and e2e need
	.ci/run tools

.PHONY: lint
lint: ## Run golangci-lint, and look for dead code
	.ci/run lint

.PHONY: generate
generate: ## Regenerate the mocks, the gRPC code and the docs' reference tables
	go generate ./...

.PHONY: e2e
e2e: export KUBEBUILDER_ASSETS ?= $(TOOLS_DIR)/bin
e2e: ## Test on a real control plane; set CLUSTER_AUTOSCALER_BINARY to include the stock autoscaler
	go test -v -count=1 -timeout=30m ./e2e/...

.PHONY: bench
bench: export KUBEBUILDER_ASSETS ?= $(TOOLS_DIR)/bin
bench: build ## Measure the provider on 5,000 simulated nodes (8 minutes); BENCH_FLAGS=-h lists the options
	go build -o bin/ ./internal/bench
	bin/bench -provider bin/azure-autoscaler $(BENCH_FLAGS)

.PHONY: bench-day
bench-day: export KUBEBUILDER_ASSETS ?= $(TOOLS_DIR)/bin
bench-day: ## Play a day to three expanders (25 minutes), and draw docs/day.svg; needs CLUSTER_AUTOSCALER_BINARY
	go test -v -run='^$$' -bench=Day -benchtime=1x -timeout=0 ./e2e -day-chart='$(CURDIR)/docs/day.svg' $(BENCH_FLAGS)

.PHONY: bench-go
bench-go: ## Run the Go benchmarks
	go test -run='^$$' -bench=. ./cloudprovider/... ./internal/externalgrpc/...

.PHONY: fuzz
fuzz: ## Run each fuzzer for FUZZ_TIME
	@git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		echo "== $$file: $$name"; \
		go test -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZ_TIME) -fuzzminimizetime=1x "./$$(dirname "$$file")" || exit; \
	done

.PHONY: ci
ci: ## Run all that CI runs
	.ci/run

SOAK_HISTORIES ?= 10000

.PHONY: soak
soak: ## Run SOAK_HISTORIES random histories of the simulation test
	SIMULATION_HISTORIES=$(SOAK_HISTORIES) go test -v -count=1 -timeout=0 ./internal/robustness

.PHONY: mutations
mutations: ## Take out one safeguard at a time, and expect the simulation test to fail
	go run ./internal/robustness/mutate

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-dev)
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: dist
dist: ## Build archives with checksums in dist/VERSION
	deploy/dist.sh '$(VERSION)' $(DIST_PLATFORMS)

CA_VERSION ?= $(shell sed -n 's/^ARG CA_VERSION=//p' Dockerfile)
IMAGE_TAG ?= $(CA_VERSION)
IMAGE_PLATFORMS ?= linux/amd64,linux/arm64

.PHONY: image
image: ## Build IMAGE:IMAGE_TAG with docker buildx; IMAGE_FLAGS=--push also pushes it
	$(if $(IMAGE),,$(error set IMAGE to a repository of yours, such as IMAGE=registry.example.com/azure-autoscaler))
	docker buildx build --platform '$(IMAGE_PLATFORMS)' --tag '$(IMAGE):$(IMAGE_TAG)' \
		--build-arg 'CA_VERSION=$(CA_VERSION)' --build-arg 'VERSION=$(VERSION)' $(IMAGE_FLAGS) .
