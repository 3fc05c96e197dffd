version: "2"

run:
  # `task vet` reads the tags from this line.
  build-tags: [signin, interop, conformance, chaos, browser, bench, guards, upgrade, helm, clients]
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
      - path: (_test\.go$|^internal/testkit/|^integration/)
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

    # Imports run one way: each layer lists what it may import from this module,
    # and cli is above them all. The rules after the layers keep libraries apart.
    depguard:
      rules:
        0-leaves:
          files: ["**/pool/*.go", "**/internal/{atomicfile,descriptors,glob,goroutines,lazyregexp,netaddr,pace,rawjson,seal,stall,wake}/**", "**/internal/telemetry/{export,logthrottle}/**", "!$test"]
          list-mode: lax
          deny: &module
            - {pkg: github.com/toolberth/toolberth, desc: imports run down the layers in .golangci.yml}
          allow:
            - github.com/toolberth/toolberth/internal/descriptors/quickio
        1-contract:
          files: ["**/events/*.go", "**/internal/{embedded,forward,mcpwire}/**", "**/internal/telemetry/tracing/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/atomicfile
            - github.com/toolberth/toolberth/internal/descriptors
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/lazyregexp
            - github.com/toolberth/toolberth/internal/mcpwire$
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/telemetry/logthrottle
        2-edges:
          files: ["**/internal/{budget,config,environ,mend,netguard,oauth,redact,search,shell,store,toolset,upstream}/**", "**/internal/telemetry/metrics/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/internal/atomicfile
            - github.com/toolberth/toolberth/internal/goroutines
            - github.com/toolberth/toolberth/internal/roster
            - github.com/toolberth/toolberth/internal/rules
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/forward
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/config/
            - github.com/toolberth/toolberth/internal/descriptors
            - github.com/toolberth/toolberth/internal/environ
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/lazyregexp
            - github.com/toolberth/toolberth/internal/mcpwire
            - github.com/toolberth/toolberth/internal/mend
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/shell
            - github.com/toolberth/toolberth/internal/store$
            - github.com/toolberth/toolberth/internal/telemetry/logthrottle
            - github.com/toolberth/toolberth/internal/upstream/
            - github.com/toolberth/toolberth/internal/toolset
            - github.com/toolberth/toolberth/internal/redact
            - github.com/toolberth/toolberth/internal/netaddr
            - github.com/toolberth/toolberth/internal/netguard
        2-roster:
          files: ["**/internal/roster/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
        2-rules:
          files: ["**/internal/rules/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/rawjson
        2-background:
          files: ["**/internal/background/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/background/
            - github.com/toolberth/toolberth/internal/embedded
        2-bridge:
          files: ["**/internal/bridge/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/mcpwire$
            - github.com/toolberth/toolberth/internal/rawjson
        3-setup:
          files: ["**/internal/setup/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/atomicfile
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/background$
            - github.com/toolberth/toolberth/internal/config$
            - github.com/toolberth/toolberth/internal/lazyregexp
            - github.com/toolberth/toolberth/internal/setup/
            - github.com/toolberth/toolberth/internal/netaddr
        3-stored:
          files: ["**/internal/{audit,registry,rpc}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/forward
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/environ
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/shell
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/telemetry/
        4-keys:
          files: ["**/internal/keyring/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/store
        4-callers:
          files: ["**/client/*.go", "**/internal/access/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/internal/atomicfile
            - github.com/toolberth/toolberth/internal/goroutines
            - github.com/toolberth/toolberth/internal/roster
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/forward
            - github.com/toolberth/toolberth/internal/audit
            - github.com/toolberth/toolberth/internal/descriptors
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/mend
            - github.com/toolberth/toolberth/internal/keyring
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/telemetry/
            - github.com/toolberth/toolberth/internal/toolset
            - github.com/toolberth/toolberth/internal/netaddr
        4-local:
          files: ["**/internal/local/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/config$
            - github.com/toolberth/toolberth/internal/environ
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/seal
        4-copies:
          files: ["**/internal/{backup,secondcopy}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/internal/atomicfile
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/backup
            - github.com/toolberth/toolberth/internal/embedded
            - github.com/toolberth/toolberth/internal/keyring
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/telemetry/logthrottle
            - github.com/toolberth/toolberth/internal/toolset
        5-users:
          files: ["**/internal/{admin,embeddings,gateway,gatewaybus,natsapi,tenants}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/internal/goroutines
            - github.com/toolberth/toolberth/client$
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/admin/
            - github.com/toolberth/toolberth/internal/audit
            - github.com/toolberth/toolberth/internal/backup
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/environ
            - github.com/toolberth/toolberth/internal/gateway/
            - github.com/toolberth/toolberth/internal/lazyregexp
            - github.com/toolberth/toolberth/internal/mcpwire
            - github.com/toolberth/toolberth/internal/mend
            - github.com/toolberth/toolberth/internal/oauth
            - github.com/toolberth/toolberth/internal/pace
            - github.com/toolberth/toolberth/internal/keyring
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/search
            - github.com/toolberth/toolberth/internal/shell
            - github.com/toolberth/toolberth/internal/stall
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/telemetry/
            - github.com/toolberth/toolberth/internal/upstream$
            - github.com/toolberth/toolberth/internal/toolset
        6-pages:
          files: ["**/client/sdk/*.go", "**/internal/dashboard/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/client$
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/admin
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/gateway$
            - github.com/toolberth/toolberth/internal/mcpwire$
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/stall
            - github.com/toolberth/toolberth/internal/store
        6-accounts:
          files: ["**/internal/accounts/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/admin
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/store
        6-api:
          files: ["**/internal/httpapi/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/rules
            - github.com/toolberth/toolberth/client$
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/admin
            - github.com/toolberth/toolberth/internal/audit
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/config$
            - github.com/toolberth/toolberth/internal/gateway$
            - github.com/toolberth/toolberth/internal/httpapi$
            - github.com/toolberth/toolberth/internal/lazyregexp
            - github.com/toolberth/toolberth/internal/mcpwire$
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/stall
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/toolset
        6-sign-in:
          files: ["**/internal/signin/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/audit
            - github.com/toolberth/toolberth/internal/config$
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/store$
            - github.com/toolberth/toolberth/internal/netaddr
        7-worker-parts:
          files: ["**/workers/internal/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/internal/roster
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/internal/forward
            - github.com/toolberth/toolberth/pool
            - github.com/toolberth/toolberth/workers/internal/
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/audit
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/environ
            - github.com/toolberth/toolberth/internal/glob
            - github.com/toolberth/toolberth/internal/lazyregexp
            - github.com/toolberth/toolberth/internal/mcpwire
            - github.com/toolberth/toolberth/internal/mend
            - github.com/toolberth/toolberth/internal/oauth
            - github.com/toolberth/toolberth/internal/keyring
            - github.com/toolberth/toolberth/internal/rawjson
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/rules
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/shell
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/telemetry/
            - github.com/toolberth/toolberth/internal/upstream$
            - github.com/toolberth/toolberth/internal/netguard
        8-workers:
          files: ["**/workers/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/toolberth/toolberth/internal/wake
            - github.com/toolberth/toolberth/internal/goroutines
            - github.com/toolberth/toolberth/internal/rules
            - github.com/toolberth/toolberth/client$
            - github.com/toolberth/toolberth/events
            - github.com/toolberth/toolberth/pool
            - github.com/toolberth/toolberth/workers/internal/
            - github.com/toolberth/toolberth/internal/access
            - github.com/toolberth/toolberth/internal/audit
            - github.com/toolberth/toolberth/internal/budget
            - github.com/toolberth/toolberth/internal/environ
            - github.com/toolberth/toolberth/internal/keyring
            - github.com/toolberth/toolberth/internal/mcpwire/loop
            - github.com/toolberth/toolberth/internal/natsapi
            - github.com/toolberth/toolberth/internal/registry
            - github.com/toolberth/toolberth/internal/rpc
            - github.com/toolberth/toolberth/internal/seal
            - github.com/toolberth/toolberth/internal/search
            - github.com/toolberth/toolberth/internal/store
            - github.com/toolberth/toolberth/internal/telemetry/
            - github.com/toolberth/toolberth/internal/tenants
            - github.com/toolberth/toolberth/internal/upstream$
            - github.com/toolberth/toolberth/internal/redact
            - github.com/toolberth/toolberth/internal/netguard
        9-node:
          files: ["**/internal/node/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/internal/cli, desc: a node reads no flags and prints nothing}
        # A new package imports nothing of the module until it is given a layer.
        unplaced:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{cli,node,testkit}/**"
            - "!**/workers/internal/**"
            - "!**/internal/keyring/**"
            - "!**/internal/{atomicfile,descriptors,glob,goroutines,lazyregexp,netaddr,pace,rawjson,seal,stall,wake}/**"
            - "!**/internal/telemetry/{export,logthrottle}/**"
            - "!**/internal/{embedded,forward,mcpwire}/**"
            - "!**/internal/telemetry/tracing/**"
            - "!**/internal/{budget,config,environ,mend,netguard,oauth,redact,search,shell,store,toolset,upstream}/**"
            - "!**/internal/telemetry/metrics/**"
            - "!**/internal/{audit,registry,rpc}/**"
            - "!**/internal/{access,backup,secondcopy}/**"
            - "!**/internal/{admin,embeddings,gateway,gatewaybus,natsapi,tenants}/**"
            - "!**/internal/{accounts,dashboard}/**"
            - "!**/internal/httpapi/**"
            - "!**/internal/signin/**"
            - "!**/internal/setup/**"
            - "!**/internal/local/**"
            - "!**/internal/{roster,rules}/**"
            - "!**/internal/{background,bridge}/**"
          list-mode: lax
          deny: *module
        no-io:
          files: ["**/{events,pool}/*.go", "**/internal/{glob,rawjson,roster,seal}/**", "!$test"]
          list-mode: lax
          allow: [net/url]
          deny:
            - {pkg: github.com/nats-io, desc: this package does no I/O}
            - {pkg: github.com/modelcontextprotocol, desc: this package does no I/O}
            - {pkg: net, desc: this package does no I/O}
            - {pkg: os, desc: this package does no I/O}
        no-nats:
          files: ["**/internal/{config,oauth,upstream,gateway}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/nats-io, desc: this package knows nothing of NATS}
            - {pkg: github.com/toolberth/toolberth/internal/store, desc: this package knows nothing of NATS}
            - {pkg: github.com/toolberth/toolberth/internal/gatewaybus, desc: this package knows nothing of NATS}
        no-mcp:
          files: ["**/internal/{access,audit,backup,embedded,registry,rpc,secondcopy,store}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/modelcontextprotocol, desc: this package knows nothing of MCP}
            - {pkg: github.com/toolberth/toolberth/internal/upstream, desc: this package knows nothing of MCP}
        libraries:
          files: ["**/{client,events,pool,workers}/**", "**/internal/**", "!**/internal/{embedded,telemetry/export,testkit}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: importing a library must not link the NATS server}
            - {pkg: go.opentelemetry.io/otel/sdk, desc: importing a library must not link the tracing SDK}
        no-cli:
          files: ["**/{client,events,pool,workers}/**", "**/internal/**", "!**/internal/cli/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/spf13/cobra, desc: only cli knows of commands and flags}
        no-test-code:
          files: ["**/{client,cmd,events,pool,workers}/**", "**/internal/**", "!**/internal/testkit/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/internal/testkit, desc: the binary links no test code}
        examples:
          files: ["**/examples/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/toolberth/toolberth/internal, desc: an example must build outside this module}
