// Prints a server's catalog, using raw JSON-RPC and no MCP library.
//
//   node list.mjs legacy|modern stdio COMMAND [ARG...]
//   node list.mjs legacy http|sse URL
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";

const [era, transport, target, ...args] = process.argv.slice(2);
const clientInfo = { name: "list", version: "1" };
const waiting = new Map();
let version = era === "modern" ? "2026-07-28" : "2025-11-25";

function receive(text) {
  const message = JSON.parse(text);
  if (!message.method) waiting.get(message.id)?.(message);
}

function readEvents(response, onData) {
  createInterface({ input: Readable.fromWeb(response.body) }).on("line", (line) => {
    const data = line.startsWith("data:") && line.slice(5).trim();
    if (data) onData(data);
  });
}

const post = (url, body, headers) =>
  fetch(url, { method: "POST", body, headers: { "content-type": "application/json", ...headers } });

// Each returns the function that sends one message.
const transports = {
  stdio() {
    const child = spawn(target, args, { stdio: ["pipe", "pipe", "inherit"] });
    child.on("exit", () => process.exit(1));
    process.on("exit", () => child.kill("SIGKILL"));
    createInterface({ input: child.stdout }).on("line", receive);
    return (text) => child.stdin.write(text + "\n");
  },
  http() {
    const headers = { accept: "application/json, text/event-stream" };
    return async (text) => {
      const response = await post(target, text, headers);
      if (!response.ok) throw new Error(`HTTP ${response.status}`);
      headers["mcp-session-id"] ??= response.headers.get("mcp-session-id");
      headers["mcp-protocol-version"] = version;
      if (response.headers.get("content-type")?.startsWith("text/event-stream")) readEvents(response, receive);
      else if (response.status === 200) receive(await response.text());
    };
  },
  async sse() {
    const response = await fetch(target, { headers: { accept: "text/event-stream" } });
    const endpoint = await new Promise((found) => readEvents(response, (data) => (data[0] === "{" ? receive : found)(data)));
    return (text) => post(new URL(endpoint, target), text);
  },
};
const send = await transports[transport]();

async function request(method, params) {
  if (era === "modern") {
    params._meta = {
      "io.modelcontextprotocol/protocolVersion": version,
      "io.modelcontextprotocol/clientInfo": clientInfo,
      "io.modelcontextprotocol/clientCapabilities": {},
    };
  }
  const id = waiting.size + 1;
  const answer = new Promise((resolve) => waiting.set(id, resolve));
  await send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
  const { result, error } = await answer;
  if (error) throw new Error(`${method}: ${JSON.stringify(error)}`);
  return result;
}

let hello;
if (era === "modern") {
  hello = await request("server/discover", {});
} else {
  hello = await request("initialize", { protocolVersion: version, capabilities: {}, clientInfo });
  version = hello.protocolVersion;
  await send(JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" }));
}

const { capabilities, instructions } = hello;
const catalog = { capabilities, instructions, serverInfo: hello.serverInfo ?? hello._meta["io.modelcontextprotocol/serverInfo"] };
for (const [capability, method, member] of [
  ["tools", "tools/list", "tools"],
  ["prompts", "prompts/list", "prompts"],
  ["resources", "resources/list", "resources"],
  ["resources", "resources/templates/list", "resourceTemplates"],
]) {
  if (!capabilities[capability]) continue;
  let cursor;
  do {
    const page = await request(method, { cursor });
    for (const definition of page[member]) (catalog[member] ??= []).push(definition);
    cursor = page.nextCursor;
  } while (cursor);
}
process.stdout.write(JSON.stringify({ version, catalog }), () => process.exit(0));
