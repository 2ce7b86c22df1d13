// The built file on several machines, each a data folder of its own.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { needsPostgres, scratchDatabase } from "../support/postgres.ts";
import { BUILT, onRuntime, scratchProject, startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";
import { hubMachine } from "./rig.ts";

const needsShell = { skip: process.platform === "win32" && "its agents are sh scripts" };

async function fails(run, message, code = 1) {
  const { stdout, stderr, ...ended } = await run;
  assert.match(stdout + stderr, message);
  assert.equal(ended.code, code);
}

test("a local bus becomes a hub's with its data, and a machine joins and leaves", async (t) => {
  const agents = [{ name: "kimi" }];
  const desk = await hubMachine(t, {
    agents,
    before: (desk) => desk.ok("push", "kimi", "old", "from before"),
  });
  assert.equal(desk.init.stderr, "");
  await fails(desk.run("state", { env: { IAB_RETRY: "0" } }), /^ERROR: the hub .* did not answer.*hub serve/);
  // The other runtime, if there is one, and a folder that is no project.
  const other = process.versions.deno ? process.env.IAB_TEST_NODES?.split(":")[0] : process.env.IAB_TEST_DENO;
  const hub = await desk.serve({ cwd: desk.home, runtime: other || undefined });

  const laptop = scratchProject(t, { agents });
  await laptop.ok("push", "kimi", "local", "stays here");
  const code = await desk.ok("invite", "laptop");
  assert.match(code, /^iab1_[\w-]+$/);
  await fails(laptop.run("join", code.slice(0, -9)), /not a whole invitation/);
  const joined = await laptop.run("join", "-", { input: `${code.slice(0, 70)}\r\n${code.slice(70)}\r\n` });
  assert.match(joined.stdout, /^OK: joined .* as laptop \(member\)/);
  assert.match(joined.stderr, /hides the bus .*bus.db \(unsettled tasks: 1\)/);
  const third = scratchProject(t);
  await fails(third.run("join", code), /already used/);
  await fails(third.run("state", { env: { IAB_HUB: `127.0.0.1:${desk.port}` } }), /has not joined/);

  assert.equal((await laptop.json("claim", "kimi")).payload, "from before");
  await laptop.ok("show", "local", { env: { IAB_HUB: "none" } });
  const machines = await desk.json("machines");
  assert.deepEqual(machines.map((row) => [row.machine, row.role, row.agents]), [
    ["desk", "admin", []],
    ["laptop", "member", ["kimi"]],
  ]);

  const pairingFile = join(laptop.env.IAB_HOME, "pairing.json");
  const { credential } = JSON.parse(readFileSync(pairingFile, "utf8"));
  const onHub = readdirSync(desk.env.IAB_HOME, { recursive: true }).map((path) =>
    join(desk.env.IAB_HOME, path)
  )
    .filter((path) => statSync(path).isFile());
  assert.ok(onHub.some((path) => path.endsWith("key.pem")));
  for (const path of onHub) assert.ok(!readFileSync(path).includes(credential), path);
  if (process.platform !== "win32") {
    for (const path of [pairingFile, ...onHub]) assert.equal(statSync(path).mode & 0o077, 0, path);
  }

  // Repeating the set-up must not shut anyone out.
  await desk.ok("hub", "init", "--name", `127.0.0.1:${desk.port}`, { cwd: desk.home });
  assert.equal((await desk.json("show", "old")).status, "claimed");
  await fails(desk.run("hub", "serve"), /cannot listen/);
  await fails(desk.run("hub", "serve", "--listen", "127.0.0.1:99999"), /--listen takes/, 2);
  await laptop.ok("leave");
  await laptop.ok("show", "local");
  assert.equal((await desk.json("machines")).length, 1);
  if (process.platform === "win32") return;
  // Deno reports a child as killed after `child.kill`, however it then exits.
  process.kill(hub.child.pid, "SIGTERM");
  assert.deepEqual([(await hub.done).code, hub.stderr()], [0, ""]);
});

test("an invitation is not shown to a hub with another certificate", async (t) => {
  const desk = await hubMachine(t);
  const database = /will serve (.*), and/.exec(desk.init.stdout)[1];
  const code = await desk.ok("invite", "laptop", "--db", database);
  const [impostor, laptop] = [scratchProject(t), scratchProject(t)];
  await impostor.ok("hub", "init", "--name", `127.0.0.1:${desk.port}`);
  const hub = impostor.start("hub", "serve");
  await eventually("it serves", () => hub.stdout());
  await fails(laptop.run("join", code), /another certificate/);
  assert.ok(!existsSync(join(laptop.env.IAB_HOME, "pairing.json")));
});

test("two supervisors on one roster launch each agent where it is bound", needsShell, async (t) => {
  const worker = (name, host) => ({
    name,
    launch: { host, mode: "worker", grace_seconds: 0, command: ["sh", "-c", 'echo "ran in $HOME"'] },
  });
  const desk = await hubMachine(t, { agents: [worker("kimi", "laptop"), worker("free")] });
  await desk.serve();
  const laptop = await desk.invite("laptop");
  await laptop.ok("register", "free");
  const start = async (machine) => {
    const supervisor = machine.start("supervise", "--interval", "600");
    await eventually("it supervises", () => supervisor.stderr().includes("supervising"));
    return supervisor;
  };
  const onDesk = await start(desk);
  await desk.ok("push", "free", "t1", "x");
  const errors = () =>
    (onDesk.stdout() + onDesk.stderr()).match(/ERROR: free is bound to .*laptop.* bind free desk/g);
  await eventually("the desk is refused", errors);
  await desk.ok("push", "kimi", "t2", "x");
  await start(laptop);
  for (const id of ["t1", "t2"]) {
    assert.equal(await desk.ok("result", id, "--wait", "--raw"), `ran in ${laptop.home}`);
  }
  const runs = await eventually("both runs end", async () => {
    const runs = await desk.json("runs");
    return runs.every((run) => run.outcome !== "running") && runs;
  });
  assert.deepEqual(runs.map((run) => [run.host, run.outcome]), [["laptop", "ok"], ["laptop", "ok"]]);
  assert.equal(errors().length, 1);
});

/** Runs the built file in a process whose clock is off by `hours`. */
function skewed(t, project, hours) {
  const script = join(dirname(project.dir), `skewed${hours}.mjs`);
  writeFileSync(
    script,
    `const Real = Date, now = () => Real.now() + ${hours} * 3600e3;
     globalThis.Date = class extends Real {
       static now = now;
       constructor(...given) { super(...given.length > 0 ? given : [now()]); }
     };
     await import(${JSON.stringify(pathToFileURL(BUILT).href)});`,
  );
  return async (...words) =>
    JSON.parse(
      (await startProcess(t, [...onRuntime(script), ...words], { cwd: project.dir, env: project.env }).done)
        .stdout,
    );
}

async function clockDoesNotMatter(t, machine) {
  const [ahead, behind] = [skewed(t, machine, 1), skewed(t, machine, -1)];
  await machine.ok("register", "kimi");
  await machine.ok("push", "kimi", "t1", "x");
  const before = Date.now();
  const claimedAt = Date.parse((await behind("claim", "kimi", "--lease", "1800")).lease_deadline) - 1800e3;
  assert.ok(claimedAt >= before - 1 && claimedAt <= Date.now() + 1, "the deadline is on the bus's clock");
  assert.equal((await ahead("watch", "kimi", "--timeout", "0.2")).signalled, false);
  assert.equal((await ahead("show", "t1")).status, "claimed");
}

test("a paired machine whose clock is an hour off behaves the same", async (t) => {
  const desk = await hubMachine(t);
  await desk.serve();
  await clockDoesNotMatter(t, await desk.invite("laptop"));
});

test("a machine on PostgreSQL whose clock is an hour off behaves the same", needsPostgres, async (t) => {
  await clockDoesNotMatter(t, scratchProject(t, { env: { IAB_DB: await scratchDatabase(t) } }));
});

test("a hub whose key is lost is set up again as its errors say, with its data", async (t) => {
  const desk = await hubMachine(t, {
    agents: [{ name: "kimi" }],
    before: (desk) => desk.ok("push", "kimi", "t", "x"),
  });
  const folder = join(desk.env.IAB_HOME, "hub");
  rmSync(join(folder, "key.pem"));
  await fails(desk.run("hub", "serve"), /cannot be read.* iab leave, remove .* hub init/);
  await desk.ok("leave", { env: { IAB_RETRY: "0" } });
  rmSync(folder, { recursive: true });
  const init = ["hub", "init", "--name", `127.0.0.1:${desk.port}`, "--machine", "desk"];
  await fails(desk.run(...init), /already has a machine desk.* revoke desk$/m);
  await desk.ok("revoke", "desk");
  await desk.ok(...init);
  await desk.serve();
  assert.equal((await desk.json("claim", "kimi")).task_id, "t");
});
