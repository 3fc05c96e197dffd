# Functions that put one tool each on PATH, installing it the first time. The Go
# tools are pinned here so that they add nothing to go.mod.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/toolberth-ci

need_task() { go_tool task github.com/go-task/task/v3/cmd/task v3.54.0; }
need_golangci_lint() { go_tool golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint v2.15.0; }
need_nats() { go_tool nats github.com/nats-io/natscli/nats v0.5.0; }

# go_tool NAME PACKAGE VERSION
go_tool() {
  local dir=$tools/$1-$3
  if [[ ! -x $dir/$1 ]]; then
    GOBIN=$dir go install -ldflags='-s -w' "$2@$3"
  fi
  PATH=$dir:$PATH
}

node_is_recent() {
  node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null
}

need_node() {
  if node_is_recent; then return; fi
  local dir=$tools/node-22
  PATH=$dir/conda/bin:$dir/npm/node_modules/.bin:$PATH
  if ! node_is_recent && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$dir/conda" --channel conda-forge nodejs=22
    hash -r
  fi
  if ! node_is_recent && command -v npm >/dev/null; then
    npm install --no-audit --no-fund --prefix "$dir/npm" node@22
    hash -r
  fi
  if ! node_is_recent; then
    echo "Node 22 or later is needed: put it on PATH, or install micromamba or npm to have it fetched" >&2
    return 1
  fi
}

need_chromium() {
  if command -v chromium >/dev/null; then return; fi
  if ! command -v apt-get >/dev/null; then
    echo "Chromium is needed: put it on PATH as chromium" >&2
    return 1
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then as_root=(sudo "${as_root[@]}"); fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq --no-install-recommends chromium
}
