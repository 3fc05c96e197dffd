servers:
  - name: notes
    protocol: stdio
    command: notes-mcp
    args: ["--stdio"]
    envs:
      NOTES_LIMIT: "20"
  - name: docs
    protocol: streamable
    url: ${DOCS_URL}
    token: ${DOCS_TOKEN}
