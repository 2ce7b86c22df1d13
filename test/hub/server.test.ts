import assert from "node:assert/strict";
import { connect as connectPlainly } from "node:net";
import { connect } from "node:tls";
import { askHub } from "../../lib/connect/hub-request.ts";
import { bearer, CREDENTIAL_HEADER, hashOf, TLS_NAME } from "../../lib/connect/wire.ts";
import { makeCertificate } from "../../lib/hub/certificate.ts";
import { callerOn, openConnection, startTestHub } from "../support/hub.ts";
import { eventually, test } from "../support/scratch.ts";
import { refused, threeMachines, untilListening } from "./rig.ts";

/** Sends raw text, and resolves to all that the hub said before it closed the connection. */
function sendRaw({ port, certificate }, text) {
  return new Promise((resolve) => {
    let reply = "";
    const socket = connect(
      { host: "127.0.0.1", port, ca: certificate, servername: TLS_NAME },
      () => socket.write(text),
    );
    socket.on("data", (chunk) => reply += chunk).on("error", () => {});
    // After an empty write, Deno may report the hub's hang-up as `end` alone.
    for (const event of ["end", "close"]) socket.on(event, () => (socket.destroy(), resolve(reply)));
  });
}

function head(headers) {
  const lines = Object.entries({ host: "hub", "iab-protocol": 2, ...headers }).map((pair) => pair.join(": "));
  return `POST /call/state HTTP/1.1\r\n${lines.join("\r\n")}\r\n\r\n`;
}

function pair({ url, certificate }, machine, secret, credential) {
  const headers = { authorization: bearer(machine, secret), [CREDENTIAL_HEADER]: hashOf(credential) };
  return askHub({ url, certificate, path: "/pair", headers, body: "" });
}

test("a missing or wrong credential is refused without waiting for the body", async (t) => {
  const hub = await startTestHub(t);
  await hub.pair("laptop");
  for (
    const headers of [{}, { authorization: bearer("laptop", "wrong") }, {
      authorization: bearer("nobody", "x"),
    }]
  ) {
    assert.match(
      await sendRaw(hub, head({ ...headers, "content-length": 1000 })),
      /^HTTP\/1.1 403.*never paired/s,
    );
  }
});

test("health needs no credential, and another protocol is told which side to upgrade", async (t) => {
  const hub = await startTestHub(t);
  assert.deepEqual(await askHub({ ...hub, path: "/health" }), { status: "ok", protocol: 2 });
  assert.match(
    await sendRaw(hub, head({ "iab-protocol": 3, "content-length": 9 })),
    /speaks 3. Upgrade iab on the hub/,
  );
  await refused(askHub({ ...hub, path: "/" }), /no such route/, "not_found");
});

test("a body that is too large, too slow or malformed is refused", async (t) => {
  const hub = await startTestHub(t, { limits: { bodyBytes: 1000, bodyMs: 300 } });
  const authorization = bearer("laptop", (await hub.pair("laptop")).credential);
  const send = (headers, body = "") => sendRaw(hub, head({ authorization, ...headers }) + body);
  assert.match(await send({ "content-length": 1001 }), /at most 1000 bytes/);
  assert.match(await send({ "transfer-encoding": "chunked" }), /needs a Content-Length/);
  assert.match(await send({ "content-length": 10 }, "{"), /did not arrive whole/);
  assert.match(await send({ "content-length": 1, connection: "close" }, "{"), /not JSON/);
  assert.match(await send({ "content-length": 2, connection: "close" }, "{}"), /caller is missing/);
});

test("a connection that never finishes its handshake or its headers is closed", async (t) => {
  const hub = await startTestHub(t, { limits: { headersMs: 400 } });
  let closed = 0;
  const silent = connectPlainly(hub.port, "127.0.0.1").on("error", () => {}).on("close", () => closed++)
    .resume();
  t.defer(() => silent.destroy());
  for (const text of ["", "POST /call/state HTTP/1.1\r\n"]) sendRaw(hub, text).then(() => closed++);
  // A stall that outlasts the limit in the middle of the handshakes.
  setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600), 1);
  await eventually("all three are closed", () => closed === 3, 30_000);
});

test("a wait outlasts the time limits on its request", async (t) => {
  const hub = await startTestHub(t, { limits: { headersMs: 2000, bodyMs: 2000 } });
  const authorization = bearer("laptop", (await hub.pair("laptop")).credential);
  const body = JSON.stringify({
    caller: { program: "iab", roster: [] },
    input: { since_seq: 9, timeout_seconds: 5 },
  });
  const { items } = await askHub({ ...hub, path: "/call/waitEvents", headers: { authorization }, body });
  assert.deepEqual(items, []);
});

test("connections beyond the limit are turned away until one is free", async (t) => {
  const hub = await startTestHub(t, { limits: { connections: 1, headersMs: 200_000 } });
  const first = connect({ host: "127.0.0.1", port: hub.port, ca: hub.certificate, servername: TLS_NAME });
  await new Promise((resolve) => first.on("secureConnect", resolve));
  await refused(askHub({ ...hub, path: "/health" }), /did not answer/, "unavailable");
  first.destroy();
  await eventually("there is room", () => askHub({ ...hub, path: "/health" }).catch(() => false));
});

test("a hub with another certificate is refused", async (t) => {
  const [hub, other] = [await startTestHub(t), await startTestHub(t, await makeCertificate("127.0.0.1"))];
  const call = callerOn(openConnection(t, { ...await other.pair("laptop"), certificate: hub.certificate }));
  await refused(call("state"), /another certificate/);
});

test("an invitation pairs one machine, within 15 minutes, unless it is withdrawn", async (t) => {
  const { hub, desk, advance } = await threeMachines(t);
  for (const name of ["once", "late", "withdrawn"]) await desk("invite", { name, secret_hash: hashOf(name) });
  await refused(pair(hub, "once", "late", "mine"), /invitation/);
  advance(899);
  for (const _try of [1, 2]) {
    assert.deepEqual(await pair(hub, "once", "once", "mine"), { machine: "once", role: "member" });
  }
  await refused(pair(hub, "once", "once", "theirs"), /already used/);
  await desk("revoke", { name: "withdrawn" });
  await refused(pair(hub, "withdrawn", "withdrawn", "mine"), /withdrawn/);
  advance(1);
  await refused(pair(hub, "late", "late", "mine"), /expired/);
  await refused(
    desk("invite", { name: "laptop.example.org", secret_hash: hashOf("x") }),
    /already paired/,
    "conflict",
  );
});

test("a revoked admin's invitations go with it", async (t) => {
  const { hub, desk } = await threeMachines(t);
  const other = callerOn(openConnection(t, await hub.pair("other", "admin")));
  await other("invite", { name: "again", admin: true, secret_hash: hashOf("secret") });
  await desk("revoke", { name: "other" });
  await refused(pair(hub, "again", "secret", "mine"), /withdrawn/);
});

test("failed tries at pairing are limited, and paired machines go on", async (t) => {
  const { hub, desk } = await threeMachines(t);
  for (let tries = 0; tries < 10; tries++) await refused(pair(hub, "new", "wrong", "mine"), /invitation/);
  await refused(pair(hub, "new", "wrong", "mine"), /too many tries/);
  assert.equal((await desk("machines")).length, 3);
});

test("a push makes no other agent's wait query, and a wait that is given up is disarmed", async (t) => {
  const { hub, desk } = await threeMachines(t);
  const names = ["a", "b", "c"];
  const ending = new AbortController();
  for (const name of names) await desk("register", { name });
  const waits = names.map((agent) => desk("waitSignal", { agent }, {}, ending.signal));
  for (const name of names) await untilListening(desk, name);
  const asked = [];
  const read = hub.store.read.bind(hub.store);
  hub.store.read = (work) =>
    read((tx) => work({ ...tx, get: (sql, ...params) => (asked.push(...params), tx.get(sql, ...params)) }));
  await desk("push", { agent: "a", task_id: "t1", payload: "x" });
  assert.equal((await waits[0]).signalled, true);
  assert.deepEqual(names.filter((name) => asked.includes(name)), ["a"]);
  ending.abort();
  assert.equal((await waits[1]).signalled, false);
  await waits[2];
  await eventually("nobody listens", async () => (await desk("presence")).every((row) => !row.listening));
});

test("a body that is too deep or has too many values is refused with the reason", async (t) => {
  const hub = await startTestHub(t);
  const headers = { authorization: bearer("laptop", (await hub.pair("laptop")).credential) };
  const send = (extra) => {
    const body = `{"caller": {"program": "iab", "roster": []}, "input": {}, "extra": ${extra}}`;
    return askHub({ ...hub, path: "/call/presence", headers, body });
  };
  await refused(send("[".repeat(1e6) + "]".repeat(1e6)), /nested over 64 levels/, "invalid");
  await refused(send(`[${"[],".repeat(1e6)}0]`), /over 500000 values/, "invalid");
  assert.deepEqual(await send(JSON.stringify('\\"[,'.repeat(1e6))), []);
});
