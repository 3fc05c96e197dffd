// Lists everything on a gateway with the TypeScript SDK's client, and prints the
// lists' lengths and the healthy server's tool. Its argument is {modern, url}.
const { modern, url } = JSON.parse(process.argv[2]);

const { Client, StreamableHTTPClientTransport } = Object.assign({}, ...await Promise.all(
  (modern ? ['client'] : ['sdk/client/index.js', 'sdk/client/streamableHttp.js'])
    .map((name) => import(`@modelcontextprotocol/${name}`))));

console.warn = () => {}; // Ajv remarks on each format that it does not know
const client = new Client({ name: 'interop', version: '1' }, { versionNegotiation: modern ? { mode: 'auto' } : undefined });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const { tools } = await client.listTools();
const lengths = [
  tools, (await client.listPrompts()).prompts, (await client.listResources()).resources,
  (await client.listResourceTemplates()).resourceTemplates,
].map((list) => list.length);
await client.close();
console.log(JSON.stringify({ lengths, healthy: tools.find((tool) => tool.name === 'healthy__echo') }));
