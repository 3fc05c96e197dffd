name: Notes assistant
version: 1.0.0
schema: v1
mcpServers:
  - name: notes
    command: notes-mcp
    args:
      - --stdio
    env:
      NOTES_LIMIT: "20"
  - name: docs
    type: streamable-http
    url: ${{ secrets.DOCS_URL }}
    requestOptions:
      headers:
        Authorization: Bearer ${{ secrets.DOCS_TOKEN }}
