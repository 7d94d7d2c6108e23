# CGO_ENABLED stays at Go's default in every target but image, as each value has a build cache of its own.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TOOLS := $(CURDIR)/.tools/bin

# These count only on the command line: many shells export an ARCH or a TAG of their own.
PUSH :=
TAG :=
ARCH :=
TIME := 20s
ONLY :=

export PATH := $(TOOLS):$(PATH)
export KUBEBUILDER_ASSETS := $(TOOLS)

.PHONY: help build image demo test test-unit test-e2e test-wire test-cluster fuzz failure-table bench soak lint generate verify clean
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Write bin/headgate
	@hack/tools.sh go
	go build -ldflags '-X main.version=$(VERSION)' -o bin/headgate ./cmd/headgate

image: ## Write the image's archives to bin/, or with PUSH=REPOSITORY push it; TAG= and ARCH= are optional
	@hack/tools.sh go
	go run ./hack/image -version '$(VERSION)' $(if $(PUSH),-push '$(PUSH)') $(if $(TAG),-tag '$(TAG)') $(if $(ARCH),-arch '$(ARCH)')

demo: build ## Watch Envoy answer 429; KEEP=1 leaves it running
	@hack/tools.sh envoy
	go build -o bin/demo ./hack/demo
	@bin/demo $(if $(KEEP),-keep)

test: test-unit test-e2e test-wire ## Run every test, with the race detector

# The race detector allocates, so the tests that count allocations get a pass without it.
test-unit: ## Run the tests of each package
	@hack/tools.sh go cc etcd helm kube-apiserver promtool valkey-server
	CGO_ENABLED=1 go test -race $$(go list ./... | grep -Ev '/test(/wire)?$$')
	CGO_ENABLED=1 go test -run 'Alloc|Heap' $$(go list ./... | grep -Ev '/test(/wire)?$$')

# These tests watch the clock, so they run after the others and not beside them. They build the
# binary themselves, which Go's test cache cannot see: hence -count=1.
test-e2e: ## Run the tests that start real programs; ARGS='-run NAME' picks some
	@hack/tools.sh go cc envoy etcd kube-apiserver kubectl valkey-server
	CGO_ENABLED=1 go test -race -count=1 -parallel=4 -timeout=30m ./test $(ARGS)

test-wire: ## Run what `headgate wire` prints through each gateway's tools and a real Envoy
	@hack/tools.sh go cc egctl envoy etcd kube-apiserver kubectl
	CGO_ENABLED=1 go test -race -count=1 -parallel=2 -timeout=30m ./test/wire $(ARGS)

test-cluster: ## Test the image and the chart on a one-node cluster; needs root and Linux
	@hack/cluster/test.sh

# Go fuzzes one target at a time. By default it may spend a minute on shrinking each input that it keeps.
fuzz: ## Run each fuzz target for TIME=20s; ONLY=NAME picks some
	@hack/tools.sh go valkey-server
	@grep -rEo --include='*_test.go' --exclude-dir='.*' '^func Fuzz\w*$(ONLY)\w*' * | sort | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime '$(TIME)' -fuzzminimizetime 1s $(ARGS) || exit; \
	done

failure-table: ## Measure how the server gets through each failure of the shared store
	@hack/tools.sh go valkey-server
	go test -C test -count=1 -run TestStoreFailures -failure-table

bench: build ## Measure CPU per decision; ARGS=-help lists the options
	@hack/tools.sh envoy valkey-server
	go build -o bin/bench ./hack/bench
	@bin/bench $(ARGS)

soak: build ## Abuse two replicas for 15 minutes and look for leaks; ARGS='-duration 90s' is shorter
	@hack/tools.sh envoy valkey-server
	go build -o bin/soak ./hack/soak
	@bin/soak $(ARGS)

lint: ## Check the Go, shell and Lua code
	@hack/tools.sh go golangci-lint shellcheck selene lua-language-server
	$(TOOLS)/golangci-lint run
	go vet ./...
	$(TOOLS)/shellcheck .ci/run $$(find hack -name '*.sh')
	$(TOOLS)/selene --config hack/lua/selene.toml limiters/valkey
	$(TOOLS)/lua-language-server --check limiters/valkey --checklevel Hint --configpath $(CURDIR)/hack/lua/luarc.json --logpath $(CURDIR)/.tools/lua-log

generate: ## Write the CRD, the RBAC rules, the chart's copies of them and the deep-copy code
	@hack/tools.sh go
	go generate ./...

verify: ## Fail if a generated file is stale or go.mod is untidy
	@hack/tools.sh go
	hack/verify.sh

clean: ## Remove the binaries, the tools and the demo's files
	rm -rf bin .tools .demo
