// Calls one tool through a gateway with the TypeScript SDK's client, which checks structured
// content against the listed schema. Its arguments are the URL, a token, the tool and its arguments.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const [url, token, name, input] = process.argv.slice(2);
const client = new Client({ name: 'interop', version: '1' });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: JSON.parse(input) });
console.log(JSON.stringify({ tool: tools.find((tool) => tool.name === name), result }));
await client.close();
