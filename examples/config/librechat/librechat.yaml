version: 1.3.0
interface:
  mcpServers:
    placeholder: Pick a server
mcpServers:
  notes:
    type: stdio
    command: notes-mcp
    args:
      - --stdio
    env:
      NOTES_LIMIT: 20
    timeout: 45000
    initTimeout: 20000
  docs:
    type: streamable-http
    url: ${DOCS_URL}
    headers:
      Authorization: Bearer ${DOCS_TOKEN}
