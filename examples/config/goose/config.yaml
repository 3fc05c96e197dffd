GOOSE_MODE: approve
extensions:
  notes:
    enabled: true
    type: stdio
    name: notes
    cmd: notes-mcp
    args:
      - --stdio
    envs:
      NOTES_LIMIT: "20"
    available_tools:
      - read_note
    timeout: 1800
  docs:
    enabled: true
    type: streamable_http
    name: docs
    uri: ${DOCS_URL}
    env_keys:
      - DOCS_TOKEN
    headers:
      Authorization: Bearer ${DOCS_TOKEN}
    available_tools: []
