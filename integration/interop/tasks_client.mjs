// Runs tasks through a gateway with the TypeScript SDK's legacy client, and prints what it
// saw as JSON. Its arguments are a step, the gateway's URL, and the IDs of earlier tasks.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { CallToolResultSchema, ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const [step, url, ...ids] = process.argv.slice(2);
const client = new Client({ name: 'interop', version: '1' }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { interpretation: 'snake' } }));
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
await client.listTools(); // from which the client learns what may be a task
const { tasks } = client.experimental;

const research = (input) => ({ name: 'everything__simulate-research-query', arguments: input });
const text = (result) => result.content[0].text;

// Returns the first message of a type in a call's stream.
async function until(type, call) {
  for await (const message of tasks.callToolStream(call)) {
    if (message.type === 'error') throw message.error;
    if (message.type === type) return message;
  }
  throw new Error(`${call.name} ended with no ${type}`);
}

const steps = {
  start: () => [
    research({ topic: 'tides' }),
    { name: 'everything__trigger-long-running-operation', arguments: { duration: 2, steps: 2 } },
  ].map(async (call) => (await until('taskCreated', call)).task.taskId),
  finish: () => [
    ...ids.map((id) => tasks.getTaskResult(id, CallToolResultSchema).then(text)),
    until('result', research({ topic: 'python', ambiguous: true })).then((message) => text(message.result)),
    client.callTool(research({ topic: 'plain' })).then(text),
    tasks.listTasks().then((page) => page.tasks.map((task) => task.taskId).join(' ')),
  ],
};
console.log(JSON.stringify(await Promise.all(steps[step]())));
await client.close();
