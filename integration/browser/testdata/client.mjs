// node client.mjs sdk|mcp-remote URL TOOL
// Goes from a bare URL to a call of the tool, and prints its result. The link to sign in
// with is printed on standard error.

import {once} from 'node:events';
import {createServer} from 'node:http';
import {fileURLToPath} from 'node:url';
import {UnauthorizedError} from '@modelcontextprotocol/sdk/client/auth.js';
import {Client} from '@modelcontextprotocol/sdk/client/index.js';
import {StdioClientTransport} from '@modelcontextprotocol/sdk/client/stdio.js';
import {StreamableHTTPClientTransport} from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const [kind, url, tool] = process.argv.slice(2);
const newClient = () => new Client({name: 'test', version: '1'});

function throughMcpRemote() {
  const proxy = fileURLToPath(new URL('../node_modules/mcp-remote/dist/proxy.js', import.meta.url));
  return new StdioClientTransport({command: process.execPath, args: [proxy, url], env: {BROWSER: 'true'}, stderr: 'inherit'});
}

async function signedIn() {
  const callback = createServer().listen(0, '127.0.0.1');
  await once(callback, 'listening');
  const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`, kept = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: {client_name: 'TypeScript SDK', redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none'},
    clientInformation: () => kept.client,
    saveClientInformation: client => { kept.client = client; },
    tokens: () => kept.tokens,
    saveTokens: tokens => { kept.tokens = tokens; },
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: verifier => { kept.verifier = verifier; },
    redirectToAuthorization: link => console.error(link.href),
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(url), {authProvider});
  const refused = transport(), back = once(callback, 'request');
  await newClient().connect(refused).catch(error => { if (!(error instanceof UnauthorizedError)) throw error; });
  const [request, response] = await back;
  response.end('Signed in.');
  await refused.finishAuth(new URL(request.url, redirectUrl).searchParams.get('code'));
  kept.tokens.access_token = 'expired'; // so that it refreshes too
  return transport();
}

const client = newClient();
await client.connect(kind === 'sdk' ? await signedIn() : throughMcpRemote());
console.log(JSON.stringify(await client.callTool({name: tool, arguments: {from: kind}})));
await client.close();
process.exit();
