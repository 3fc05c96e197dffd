version: "3"

vars:
  TAGS:
    sh: sed -n 's/^ *build-tags:.*\[\(.*\)\]/\1/p' .golangci.yml | tr -d ' '

tasks:
  default:
    silent: true
    cmd: task --list

  build:
    desc: Build bin/toolberth
    env: {CGO_ENABLED: "0"}
    cmd: go build -trimpath -o bin/ ./cmd/toolberth

  test:
    desc: Run the tests that need only Go
    cmd: go test {{.CLI_ARGS}} ./...

  race:
    desc: Run the same tests under the race detector
    cmd: go test -race -timeout 20m {{.CLI_ARGS}} ./...

  vet:
    desc: Vet all code, with every build tag
    cmd: go vet -tags {{.TAGS}} ./...

  vet-systems:
    desc: Vet the program and its libraries as they are built for macOS and Windows
    cmds:
      - for: [darwin/arm64, windows/amd64]
        cmd: CGO_ENABLED=0 GOOS={{dir .ITEM}} GOARCH={{base .ITEM}} go vet ./cmd/... ./client/... ./events/... ./pool/... ./workers/... ./internal/...

  lint:
    desc: Lint all code, and check the direction of imports (needs golangci-lint)
    cmd: golangci-lint run {{.CLI_ARGS}} ./...

  interop:
    desc: Test against real MCP servers from npm (needs Node 22)
    cmd: go test -tags interop {{.CLI_ARGS}} ./integration/interop/... ./integration/operations/...

  upgrade:
    desc: Run the latest release in one fleet with this build (needs git history, and builds the release once)
    cmd: go test -tags upgrade -run '^TestUpgrade' {{.CLI_ARGS}} ./integration

  conformance:
    desc: Run the official MCP conformance suite (needs Node 22)
    cmd: go test -tags conformance {{.CLI_ARGS}} ./integration/conformance/...

  browser:
    desc: Test the dashboard in a real browser (needs Chromium)
    cmd: go test -tags browser {{.CLI_ARGS}} ./integration/browser/...

  sign-in:
    desc: Sign real clients in at a real OIDC provider, and show real MCP Apps, in a real browser (Linux with user namespaces, Node 22, Chromium)
    cmds:
      # What needs the network comes first: the clients run with only loopback.
      - go mod download
      - npm ci --prefix integration/browser --ignore-scripts --no-audit --no-fund --prefer-offline
      - cp integration/browser/package-lock.json integration/browser/node_modules/.installed
      - go test -tags browser,signin -count 1 -run 'SignIn|MergedApps' -exec {{shellQuote (joinPath .ROOT_DIR "integration/bench/isolate.sh")}} {{.CLI_ARGS}} ./integration/browser

  clients:
    desc: Move real coding agents onto toolberth, with a mock model (Linux with user namespaces, Node 22; 1.3 GB from npm)
    cmds:
      # What needs the network comes first: the agents run with only loopback.
      - go mod download
      - npm ci --prefix integration/clients --ignore-scripts --no-audit --no-fund --prefer-offline
      - cp integration/clients/package-lock.json integration/clients/node_modules/.installed
      - go test -tags clients -count 1 -exec {{shellQuote (joinPath .ROOT_DIR "integration/bench/isolate.sh")}} {{.CLI_ARGS}} ./integration/clients

  helm:
    desc: Install the Helm chart on a real API server (needs helm, kubectl, etcd, kube-apiserver and kube-controller-manager)
    cmd: go test -tags helm -count 1 -run Helm {{.CLI_ARGS}} ./integration/operations

  bench:
    desc: Measure the binary against its targets (Linux, Node 22; ONLY=Calls picks benchmarks; flags go after --)
    cmds:
      # What needs the network comes first: the benchmarks run with only loopback.
      - go mod download
      - for: [integration/bench, integration/bench/laptop]
        cmd: npm ci --prefix {{.ITEM}} --ignore-scripts --no-audit --no-fund --prefer-offline
      - go test -tags bench -exec {{shellQuote (joinPath .ROOT_DIR "integration/bench/isolate.sh")}} -run '^$' -bench {{shellQuote (.ONLY | default ".")}} -benchtime 1x -timeout 0 ./integration/bench {{.CLI_ARGS}}

  soak:
    desc: Run a fleet under churn for 20 minutes, and check that it levels off (Linux; flags go after --)
    cmds:
      - go mod download
      - go test -tags bench -exec {{shellQuote (joinPath .ROOT_DIR "integration/bench/isolate.sh")}} -run Soak -count 1 -v -timeout 0 ./integration/bench {{.CLI_ARGS}}

  microbench:
    desc: Run the benchmarks of single packages, one package at a time
    cmd: go test -p 1 -run '^$' -bench . -benchmem -timeout 60m {{.CLI_ARGS}} ./...

  chaos:
    desc: Run a fleet under faults and check its history (SEED=1 FAULTS=200; about 11 minutes)
    cmd: go test -tags chaos -count 1 -v -timeout 0 -skip TestCheckerFailsWithout ./integration/chaos -args -seed {{.SEED | default 1}} -faults {{.FAULTS | default 200}} {{.CLI_ARGS}}

  guards:
    desc: Take out each guarantee's guards in turn, and check that its tests fail (ONLY=C4 picks guarantees)
    cmd: go test -tags guards -count 1 -v -timeout 0 -parallel 16 -run {{shellQuote (printf "/%s" (.ONLY | default ""))}} ./integration/guards {{.CLI_ARGS}}

  chaos-mutants:
    desc: Show that the chaos checker fails without fencing, and without the event outbox
    cmd: go test -tags chaos -count 1 -v -timeout 0 -run TestCheckerFailsWithout ./integration/chaos -args -seed {{.SEED | default 1}} -faults {{.FAULTS | default 200}}

  release:
    desc: Build release archives into dist/ (TARGETS="linux/amd64 ..." picks platforms)
    cmd: bash .ci/release {{.TARGETS}}
