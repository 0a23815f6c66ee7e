VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LINTER := bin/golangci-lint-v2.14.0

.PHONY: build demo test soak bench lint docs postgres

build:
	CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION)' -o bin/trailgate ./cmd/trailgate

demo: build postgres
	bin/trailgate demo

test: postgres
	go test -race -count=1 ./...

soak: postgres
	TRAILGATE_SOAK=1 go test -count=1 -timeout=2h -v -run Killed ./tests

bench: build postgres
	go run ./tests/bench $(BENCHFLAGS)

lint: $(LINTER)
	@files=$$(gofmt -l .); [ -z "$$files" ] || { echo "gofmt would change: $$files"; exit 1; }
	go vet ./...
	$(LINTER) run ./...

$(LINTER):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/$(subst -v,@v,$(notdir $@))
	mv bin/golangci-lint $@

docs:
	TRAILGATE_WRITE_DOCS=1 go test -count=1 -run TestReferencePage ./paramfile ./adminclient

postgres:
	@sh scripts/ensure-postgres.sh
