// Follows one server's tools, and calls a tool as soon as the server offers it.
// It needs only a NATS client; docs/protocol.md has every subject and payload.
//
//   npm ci
//   eval "$(toolberth env)"
//   node agent.mjs SERVER TOOL '{"some":"arguments"}'
import { connect } from "@nats-io/transport-node";

const [server, tool, json = "{}"] = process.argv.slice(2);
const url = new URL(process.env.NATS_URL);
const nc = await connect({
  servers: url.host,
  user: decodeURIComponent(url.username),
  pass: decodeURIComponent(url.password),
  maxReconnectAttempts: -1,
});

// Sends one request to the API. The fleet's deadline is the shorter one, so that
// the answer to a slow request says whether it ran.
async function ask(verb, request) {
  const body = JSON.stringify({ timeout: "30s", ...request });
  let reply = (await nc.request(`toolberth.api.default.${verb}`, body, { timeout: 35_000 })).json();
  if (reply.transfer) {
    // The reply is larger than one NATS message, and is pulled in pieces.
    const whole = Buffer.alloc(reply.transfer.size);
    for (let offset = 0; offset < whole.length; ) {
      const { data } = await nc.request(reply.transfer.subject, String(offset), { timeout: 10_000 });
      whole.set(data, offset);
      offset += data.length;
    }
    reply = JSON.parse(whole);
  }
  if (reply.error) throw Object.assign(new Error(reply.error.message), { code: reply.error.code });
  return reply;
}

// Prints the server's tools, and calls ours if it is there. Returns whether it did.
async function look(revision) {
  try {
    const { state, catalog, snapshot } = (await ask("catalog", { server, revision })).server;
    const tools = catalog?.tools.map((definition) => definition.name) ?? [];
    console.log(`${server} is ${state}:`, ...tools);
    if (!tools.includes(tool)) return false;

    // With the snapshot, the call runs only if the catalog is still the one just printed.
    const { result } = await ask("call", { server, tool, arguments: JSON.parse(json), snapshot });
    for (const block of result.content) console.log(block.text ?? `[${block.type}]`);
    process.exitCode = result.isError ? 1 : 0;
    return true;
  } catch (error) {
    // None of these ran, so another try is safe.
    if (error.code === "stale-snapshot") return look();
    if (error.code === "unknown-server" || error.code === "unavailable") return false;
    throw error;
  }
}

// Subscribing comes before the first look, so that no change falls between them.
const events = nc.subscribe("toolberth.event.default.>");
if (!(await look())) {
  for await (const message of events) {
    const event = message.json();
    if (event.server === server && (await look(event.revision))) break;
  }
}
await nc.close();
