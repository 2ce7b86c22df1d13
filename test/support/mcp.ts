import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { BUILT, onRuntime } from "./product.ts";

/** The SDK's own client, talking to the built file in a scratch project. */
export async function connectClient(
  t,
  project,
  { name = "some-client", flags = [], env = {}, iab = onRuntime(BUILT) } = {},
) {
  const [command, ...args] = [...iab, "mcp", ...flags];
  const client = new Client({ name, version: "1" });
  await client.connect(
    new StdioClientTransport({
      command,
      args,
      cwd: project.dir,
      env: { ...project.env, ...env },
      stderr: "ignore",
    }),
  );
  t.defer(() => client.close());
  const raw = (name, args = {}, options = {}) =>
    client.callTool({ name, arguments: args }, undefined, { timeout: 200_000, ...options });
  const text = async (name, args, isError = false) => {
    const reply = await raw(name, args);
    assert.equal(reply.isError ?? false, isError, reply.content[0].text);
    return reply.content[0].text;
  };
  return {
    client,
    raw,
    ok: (name, args) => text(name, args),
    refused: (name, args) => text(name, args, true),
    json: async (name, args) => JSON.parse(await text(name, args)),
  };
}
