import assert from "node:assert/strict";
import { scratchProject } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const CALLS = [["poll", { agent: "a" }], ["read_channel", { agent: "a" }], ["claim_task", {
  agent_name: "a",
}]];

// The SDK's client will not cancel a call whose reply it has, so the messages are written by hand.
for (const when of ["at once", "as its reply arrives"]) {
  test(`a call that is cancelled ${when} takes nothing from the bus`, async (t) => {
    const project = scratchProject(t, { agents: [{ name: "a" }] });
    await project.ok("push", "a", "t", "the-work", "--max-attempts", "1");
    await project.ok("notify", "a", "a", "the-message");
    await project.ok("announce", "a", "topic", "the-news");
    const server = project.start("mcp", { input: null });
    const send = (...messages) =>
      server.child.stdin.write(
        messages.map((one) => `${JSON.stringify({ jsonrpc: "2.0", ...one })}\n`).join(""),
      );
    const replyTo = (id) =>
      eventually(
        `the reply to ${id}`,
        () => server.stdout().split("\n").slice(0, -1).find((line) => JSON.parse(line).id === id),
      );
    const clientInfo = { name: "test", version: "1" };
    send({
      id: 0,
      method: "initialize",
      params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo },
    });
    await replyTo(0);
    for (const [id, args] of CALLS) {
      const call = { id, method: "tools/call", params: { name: id, arguments: args } };
      const cancel = { method: "notifications/cancelled", params: { requestId: id } };
      if (when === "at once") send(call, cancel);
      else {
        send(call);
        assert.match(await replyTo(id), /the-/);
        send(cancel);
      }
    }
    server.child.stdin.end();
    assert.equal((await server.done).stderr, "");
    assert.match(await project.ok("poll", "a"), /the-message/);
    assert.match(await project.ok("channel", "--agent", "a"), /the-news/);
    assert.match(await project.ok("claim", "a"), /the-work/);
  });
}
