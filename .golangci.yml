version: "2"

run:
  # `task vet` reads the tags from this line.
  build-tags: [interop, conformance, chaos, browser, bench]
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolberth/toolberth]

linters:
  default: none
  enable:
    - bodyclose
    - depguard
    - errcheck
    - errorlint
    - gocritic
    - gosec
    - govet
    - ineffassign
    - misspell
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unused

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests make up their own secrets, files and addresses.
      - path: (_test\.go$|^internal/[a-z]+test/|^integration/)
        linters: [gosec]

  settings:
    errcheck:
      exclude-functions:
        - (net/http.ResponseWriter).Write
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
    gosec:
      excludes:
        - G104 # unchecked errors are errcheck's
        - G115 # flags every integer conversion
        - G117 # specs and grants are encoded with their secrets, and then sealed
        - G118 # work that must outlive an impatient caller takes a new context on purpose
        - G404 # math/rand is for jitter
        - G407 # takes the nil nonce of a random-nonce AEAD for a fixed one
        # Running the operator's commands, reading their files and calling their
        # URLs is what toolberth is for.
        - G204
        - G304
        - G702
        - G703
        - G704

    # Imports run one way:
    #   cmd > gateway, dashboard > workers > client > pool > upstream > bus > embedded, seal > config > events
    depguard:
      rules:
        events:
          files: ["**/events/*.go", "**/internal/rawjson/*.go", "**/internal/seal/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/toolberth/toolberth/internal/rawjson, net/url]
          deny:
            - {pkg: github.com/toolberth/toolberth, desc: the wire contract and the fleet key are the bottom layer}
            - {pkg: github.com/nats-io, desc: this layer does no I/O}
            - {pkg: github.com/modelcontextprotocol, desc: this layer does no I/O}
            - {pkg: net, desc: this layer does no I/O}
            - {pkg: os, desc: this layer does no I/O}
        no-nats:
          files: ["**/pool/*.go", "**/internal/upstream/*.go", "**/internal/oauth/*.go", "**/internal/config/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/nats-io, desc: this package knows nothing of NATS}
            - {pkg: github.com/toolberth/toolberth/internal/bus, desc: this package knows nothing of NATS}
            - {pkg: github.com/toolberth/toolberth/internal/embedded, desc: this package knows nothing of NATS}
        no-mcp:
          files: ["**/internal/bus/*.go", "**/internal/embedded/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/modelcontextprotocol, desc: this package knows nothing of MCP}
            - {pkg: github.com/toolberth/toolberth/internal/upstream, desc: this package knows nothing of MCP}
        below-client:
          files: ["**/pool/*.go", "**/internal/{upstream,oauth,bus,embedded,config}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/client, desc: imports run down the layers}
            - {pkg: github.com/toolberth/toolberth/workers, desc: imports run down the layers}
        below-pool:
          files: ["**/internal/{upstream,oauth,bus,embedded,config}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/pool, desc: imports run down the layers}
        no-worker:
          files: ["**/client/*.go", "**/internal/{gateway,dashboard}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/workers, desc: a client reaches workers only over the bus}
            - {pkg: github.com/toolberth/toolberth/pool, desc: only workers hold connections}
        below-gateway:
          files: ["**/{workers,client,pool}/*.go", "**/internal/{upstream,oauth,bus,embedded,config}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/internal/gateway, desc: imports run down the layers}
            - {pkg: github.com/toolberth/toolberth/internal/dashboard, desc: imports run down the layers}
            - {pkg: github.com/spf13/cobra, desc: only cmd knows of the CLI}
        no-nats-server:
          files: ["**/{workers,client}/*.go", "**/internal/{bus,gateway,dashboard}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: importing a library must not link the NATS server}
            - {pkg: github.com/toolberth/toolberth/internal/embedded, desc: importing a library must not link the NATS server}
