VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LINTER := bin/golangci-lint-v2.14.0
VERSIONS := 13 18
FUZZTIME := 5m
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# The tests wait more than they compute, so more of them run at once than there are cores.
TEST := RAPID_SEED=$${RAPID_SEED:-1} go test -count=1 -parallel=8 -timeout=45m

.PHONY: build demo test test-matrix test-integration soak fuzz fuzz-seeds bench lint docs dist test-dist postgres

build:
	CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION)' -o bin/trailgate ./cmd/trailgate

demo: build postgres
	bin/trailgate demo

# The tests of the first two use one goroutine, and take twenty times as long under the race detector.
test: postgres
	$(TEST) ./trail ./paramfile
	$(TEST) -race $$(go list ./... | grep -v -e '/trail$$' -e '/paramfile$$')

# Each version is upgraded to the newest in the tests that run pg_upgrade.
test-matrix:
	@set -e; next=$$(sh scripts/postgres-version.sh 18); for version in $(VERSIONS); do \
		echo "PostgreSQL $$version"; programs=$$(sh scripts/postgres-version.sh $$version); \
		PG_BIN=$$programs PG_BIN_NEXT=$$next $(TEST) ./tests; \
	done

test-integration: postgres
	sh scripts/ensure-program.sh kcat
	sh scripts/ensure-program.sh chromium
	weed=$$(sh scripts/seaweedfs.sh) && mysql=$$(sh scripts/mysql.sh) && WEED=$$weed MYSQL_BINDIR=$$mysql $(TEST) -tags integration -run '^TestIntegration' ./tests

soak: postgres
	TRAILGATE_SOAK=1 go test -count=1 -timeout=3h -parallel=4 -v -run 'Chaos|Histories|OwnLimit|Crashes|Killed|Scenarios|Purging|Shipping' ./extract ./tests

fuzz:
	sh scripts/fuzz.sh $(FUZZTIME)

# The fuzz targets check allocation only without the race detector.
fuzz-seeds:
	$(TEST) -run '^Fuzz' $$(go list ./... | grep -v '/tests$$')

bench: build postgres
	mysql=$$(sh scripts/mysql.sh) && MYSQL_BINDIR=$$mysql go run ./tests/bench $(BENCHFLAGS)

lint: $(LINTER)
	@files=$$(gofmt -l .); [ -z "$$files" ] || { echo "gofmt would change: $$files"; exit 1; }
	go vet -tags integration ./...
	$(LINTER) run ./...

$(LINTER):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/$(subst -v,@v,$(notdir $@))
	mv bin/golangci-lint $@

docs:
	TRAILGATE_WRITE_DOCS=1 go test -count=1 -run TestReferencePage ./paramfile ./adminclient ./internal/expr ./internal/logdump ./internal/monitor ./internal/web

dist:
	sh scripts/dist.sh $(VERSION) $(PLATFORMS)

test-dist: dist postgres
	sh scripts/test-dist.sh

postgres:
	@sh scripts/ensure-postgres.sh
