// Makes one tool call with the official TypeScript SDK, and prints what comes back.
//
//   node call.ts v1|v2 URL|stdio TOOL ARGS
//
// v1 is @modelcontextprotocol/sdk, which speaks 2025-11-25. v2 is
// @modelcontextprotocol/client, which here negotiates 2026-07-28.
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [sdk, target, name, json] = process.argv.slice(2);
const info = { name: "call.ts", version: "1" };
const call = { name, arguments: JSON.parse(json) as Record<string, unknown> };
const options = { onprogress: (news: { message?: string }) => console.log(`progress: ${news.message}`) };
const http = { requestInit: { headers: { Authorization: `Bearer ${process.env.TOKEN}` } } };
const stdio = { command: "agent-core", args: ["mcp", "--client", "typescript"], env: process.env as Record<string, string> };

async function withV1() {
  const client = new ClientV1(info);
  await client.connect(target === "stdio" ? new StdioV1(stdio) : new HttpV1(new URL(target), http));
  await client.listTools();
  return { client, result: await client.callTool(call, undefined, options) };
}

async function withV2() {
  const client = new v2.Client(info, { versionNegotiation: { mode: "auto" } });
  await client.connect(target === "stdio" ? new StdioV2(stdio) : new v2.StreamableHTTPClientTransport(new URL(target), http));
  console.log(`revision: ${client.getNegotiatedProtocolVersion()}`);
  await client.listTools();
  return { client, result: await client.callTool(call, options) };
}

const { client, result } = await (sdk === "v1" ? withV1() : withV2());
console.log(JSON.stringify(result));
await client.close();
process.exitCode = result.isError ? 1 : 0;
