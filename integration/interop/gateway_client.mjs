// Uses a gateway with the TypeScript SDK's client, and prints what it saw as JSON.
// Its argument is {modern, url, token, kill} or {modern, command, args}.
const { modern, url, token, kill, command, args } = JSON.parse(process.argv[2]);

const { Client, StreamableHTTPClientTransport, StdioClientTransport } = Object.assign({}, ...await Promise.all(
  (modern
    ? ['client', 'client/stdio']
    : ['sdk/client/index.js', 'sdk/client/streamableHttp.js', 'sdk/client/stdio.js']
  ).map((name) => import(`@modelcontextprotocol/${name}`))));

const added = Promise.withResolvers();
const client = new Client({ name: 'interop', version: '1' }, {
  capabilities: { sampling: {} },
  versionNegotiation: modern ? { mode: 'auto' } : undefined,
  listChanged: {
    tools: { debounceMs: 0, onChanged: (_, tools) => tools?.some((t) => t.name === 'growing__added') && added.resolve(true) },
  },
});
client.setRequestHandler(
  modern ? 'sampling/createMessage' : (await import('@modelcontextprotocol/sdk/types.js')).CreateMessageRequestSchema,
  () => ({ role: 'assistant', model: 'test', content: { type: 'text', text: 'sampled by the client' } }));
client.onerror = (error) => console.error(String(error), error.cause?.code ?? '');
await client.connect(url
  ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
  : new StdioClientTransport({ command, args, env: process.env }));

const call = async (name, input) => (await client.callTool({ name, arguments: input })).content;
const killGateway = async () => kill && fetch(kill);
const grow = async () => {
  await call('growing__grow', {});
  seen.added = await added.promise;
};
const seen = {
  modern: client.getNegotiatedProtocolVersion?.() === '2026-07-28',
  tools: (await client.listTools()).tools.map((tool) => tool.name),
};
// A modern client's listen stream ends with its gateway, and neither SDK opens another.
if (modern) await grow();
await killGateway();
seen.sum = (await call('everything__get-sum', { a: 2, b: 40 }))[0].text;
seen.file = (await call('files__read_text_file', { path: 'note.txt' }))[0].text;
await killGateway();
seen.sample = (await call('everything__trigger-sampling-request', { prompt: 'hello' }))[0].text;
await killGateway();
seen.prompt = (await client.getPrompt({ name: 'everything__simple-prompt' })).messages[0].content.text;
const link = (await call('everything__get-resource-links', { count: 1 })).find((block) => block.type === 'resource_link');
seen.linked = (await client.readResource({ uri: link.uri })).contents[0].uri;
if (!modern) await grow();
await client.close();
console.log(JSON.stringify(seen));
