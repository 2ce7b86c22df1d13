import assert from "node:assert/strict";
import { connect, createServer } from "node:net";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { freePort } from "../support/postgres.ts";
import { scratchProject } from "../support/product.ts";
import { eventually } from "../support/scratch.ts";

export function refused(call, message, code = "forbidden") {
  return assert.rejects(call, (error) => {
    assert.match(error.message, message);
    assert.equal(error.code, code);
    return true;
  });
}

/** A hub in this process with the admin `desk` and the members `laptop` and `tower`, each a `call` function. */
export async function threeMachines(t) {
  let now = Date.UTC(2030, 0, 15);
  const hub = await startTestHub(t, { clock: () => now });
  const join = async (name, role) => callerOn(openConnection(t, await hub.pair(name, role)));
  return {
    hub,
    desk: await join("desk", "admin"),
    laptop: await join("laptop", "member"),
    tower: await join("tower", "member"),
    advance: (seconds) => void (now += seconds * 1000),
  };
}

export function untilListening(call, agent) {
  const look = async () => (await call("presence")).find((row) => row.agent === agent)?.listening;
  return eventually(`${agent} listens`, look);
}

/** The built file as the hub `desk`, not yet serving. Each machine has a home and a project of its own. */
export async function hubMachine(t, { db, agents, machine = "desk", before } = {}) {
  // Generous, since a loaded machine may take long to start a hub again.
  const env = { IAB_RETRY: "2m" };
  const [desk, port] = [scratchProject(t, { agents, env }), await freePort()];
  await before?.(desk);
  const init = await desk.run(
    "hub",
    "init",
    "--name",
    `127.0.0.1:${port}`,
    "--machine",
    machine,
    ...db ? ["--db", db] : [],
  );
  assert.equal(init.code, 0, init.stdout + init.stderr);
  return {
    ...desk,
    port,
    init,
    async serve(options = {}) {
      const hub = desk.start("hub", "serve", options);
      await eventually("the hub starts", () => hub.stdout().includes("\n") || hub.child.exitCode !== null);
      assert.match(hub.stdout() + hub.stderr(), /^OK: serving/);
      return hub;
    },
    async invite(name, ...flags) {
      const other = scratchProject(t, { agents, env });
      await other.ok("join", "-", { input: await desk.ok("invite", name, ...flags) });
      return other;
    },
  };
}

/** Forwards to a port. After `dropNext(matches)` it cuts the connection in place of the next matching reply. */
export async function lossyProxy(t, port) {
  let matches;
  const sockets = [];
  const proxy = { dropped: 0, dropNext: (test = () => true) => void (matches = test) };
  const server = createServer((client) => {
    const upstream = connect(port, "127.0.0.1");
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) sockets.push(socket.on("error", cut).on("close", cut));
    client.pipe(upstream);
    upstream.on("data", (chunk) => {
      if (!matches?.(chunk)) return void client.write(chunk);
      matches = undefined;
      proxy.dropped++;
      cut();
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.defer(() => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  });
  return Object.assign(proxy, { port: server.address().port });
}
