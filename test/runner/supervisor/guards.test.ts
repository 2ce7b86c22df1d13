import assert from "node:assert/strict";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { shimIn } from "../../../lib/runner/shim.ts";
import { hubMachine } from "../../hub/rig.ts";
import { scratchProject } from "../../support/product.ts";
import { agent, eventually, GATED, QUICK, rig, test } from "../rig.ts";

const writeRoster = (dir, roster) => {
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, "roster.json"), JSON.stringify(roster));
};
const attention = async (bus, options = {}) => (await bus.json("status", options)).attention;

test("an agent that raises its own cap is held to the old one until the operator accepts", async (t) => {
  const script =
    `sed 's/"budget_cap_usd": 1,/"budget_cap_usd": 99,/' roster.json > new; mv new roster.json; ${QUICK}`;
  const bus = await rig(t, [agent("kimi", script, { cost_per_run_usd: 1 }, { budget_cap_usd: 1 })]);
  for (const id of ["t1", "t2"]) await bus.push("kimi", id);
  assert.match((await bus.run("supervise", "--once")).stderr, /budget_cap_usd from 1 to 99.* accept/);
  const file = join(bus.dir, "roster.json");
  writeFileSync(file, readFileSync(file));
  assert.match(await bus.ok("supervise", "--until-idle"), /^REFUSED: kimi: its budget of \$1/);
  assert.deepEqual((await attention(bus)).map(({ kind }) => kind), ["roster", "budget"]);
  const supervisor = await bus.supervise();
  await supervisor.says(/REFUSED/);
  assert.match(await bus.ok("accept"), /^OK: accepted kimi's budget_cap_usd from 1 to 99/);
  await bus.reaches("t2", "done");
});

test("a worker that removes its own estimate is still counted by it", async (t) => {
  const script = `sed '/"cost_per_run_usd": 1,/d' roster.json > new; mv new roster.json; echo done`;
  const launch = { cost_per_run_usd: 1, mode: "worker", command: ["sh", "-c", script] };
  const bus = await rig(t, [{ name: "w", budget_cap_usd: 9, launch }]);
  for (const id of ["t1", "t2"]) {
    await bus.push("w", id);
    assert.match((await bus.run("wake", "w")).stderr, /cost_per_run_usd from 1 to none/);
  }
  assert.equal((await bus.json("budget", "w"))[0].spent_usd, 2);
});

test("another project's supervisor and doctor leave an instance alone", async (t) => {
  const bus = await rig(t, [agent("claude", QUICK)]);
  const blog = { cwd: join(bus.root, "blog"), env: { IAB_DB: bus.session.location.path } };
  writeRoster(blog.cwd, [agent("claude", "mark trespass")]);
  await bus.ok("register", "claude@shop");
  assert.doesNotMatch((await bus.run("doctor", blog)).stdout, /claude@shop starts/);
  await bus.push("claude", "t");
  assert.match(
    await bus.ok("supervise", "--until-idle", blog),
    /^NOT_HERE: claude@shop: only the roster in .*shop/,
  );
  assert.deepEqual(bus.lines("trespass"), []);
});

test("max_runs bounds two supervisors, and everyone gets a turn before anyone gets a second", async (t) => {
  const names = ["a", "b", "c", "d"];
  const bus = await rig(t, []);
  writeRoster(bus.dir, { max_runs: 2, agents: names.map((name) => agent(name, GATED)) });
  await bus.session.loadRoster();
  for (const id of ["a", "b", "c", "d", "a2", "b2"]) await bus.push(id[0], id);
  const supervisors = await Promise.all([bus.supervise(), bus.supervise()]);
  await bus.marked("working", 2);
  writeRoster(bus.dir, { max_runs: "few", agents: [] });
  for (const supervisor of supervisors) await supervisor.says(/max_runs must be.*last good roster/);
  writeRoster(bus.dir, { max_runs: 2, agents: names.map((name) => agent(name, GATED)) });
  assert.match((await bus.json("show", "d")).why, /waits its turn/);
  bus.open("go");
  for (const id of ["a2", "b2", "c", "d"]) await bus.reaches(id, "done");
  let open = 0;
  const wakes = (await bus.events("wake")).map(({ agent, data }) => ({ agent, ...data }));
  assert.equal(Math.max(...wakes.map(({ phase }) => open += phase === "start" ? 1 : -1)), 2);
  assert.deepEqual(
    wakes.filter(({ phase }) => phase === "start").slice(0, 4).map(({ agent }) => agent).sort(),
    names,
  );
});

test("--once gives all who are due their turn and is listed meanwhile; --until-idle finishes a chain", async (t) => {
  const bus = await rig(t, []);
  const broken = agent("0", QUICK, { cwd: "gone" });
  // A claim names its own task first, and then its inputs.
  const script = `claim; task=$(printf %s "$claimed" | cut -d'"' -f4); mark working; gate go; publish`;
  writeRoster(bus.dir, { max_runs: 1, agents: [broken, agent("a", script), agent("b", script)] });
  await bus.session.loadRoster();
  for (const id of ["0", "a1", "b1"]) await bus.push(id[0], id);
  for (const [id, after] of [["a2", "b1"], ["b2", "a2"]]) await bus.push(id[0], id, { after: [after] });
  const once = bus.start("supervise", "--once");
  await bus.marked("working");
  assert.equal((await bus.call("overview", {})).supervisors.length, 1);
  bus.open("go");
  assert.deepEqual((await once.done).stdout.match(/^(OK|ERROR)/gm), ["ERROR", "OK", "OK"]);
  assert.deepEqual([await bus.state("a2"), (await bus.call("overview", {})).supervisors], ["queued", []]);
  await bus.call("cancel", { task_id: "0" });
  assert.equal((await bus.ok("supervise", "--until-idle")).match(/^OK/gm).length, 2);
  assert.equal(await bus.state("b2"), "done");
  assert.equal(await bus.ok("supervise", "--until-idle"), "NO_SIGNAL");
  assert.match((await bus.run("supervise", "--until-idle", "--once")).stderr, /not both/);
});

test("a missing folder or prompt is listed with its cause, and a removed launcher is put back", async (t) => {
  const bus = await rig(t, [
    agent("a", QUICK, { cwd: "gone" }),
    agent("b", QUICK, { prompt: "./p.md" }),
    agent("c", QUICK),
  ]);
  await bus.supervise();
  for (const name of ["a", "b"]) await bus.push(name, name);
  const [a, b] = await eventually("both are listed", async () => {
    const { attention } = await bus.call("overview", {});
    return attention.length === 2 && attention.every(({ problem }) => /failed/.test(problem)) && attention;
  }, 20_000);
  assert.match(a.problem, /its folder .*gone does not exist/);
  assert.match(b.problem, /there is none at .*p\.md/);
  assert.match((await bus.json("show", "a")).why, /gone does not exist/);
  mkdirSync(join(bus.dir, "gone"));
  assert.match(await bus.ok(...a.next.split(" ").slice(-2)), /^OK/);
  rmSync(shimIn(bus.env.IAB_HOME).dir, { recursive: true });
  await bus.push("c", "c");
  await bus.reaches("c", "done");
});

test("a supervisor that runs from the removed launcher says so", async (t) => {
  const bus = await rig(t, [agent("a", QUICK)]);
  await bus.ok("supervise", "--once");
  const script = join(shimIn(bus.env.IAB_HOME).dir, "iab.mjs");
  await bus.supervise({ script });
  await eventually("it is up", async () => (await bus.call("overview", {})).supervisors.length > 0);
  rmSync(script);
  await bus.push("a", "t");
  const isListed = async () =>
    /launcher .* was removed/.test((await bus.call("overview", {})).attention[0]?.problem);
  await eventually("it is listed", isListed, 20_000);
});

test("an agent that pushes to itself and waits is listed", async (t) => {
  const bus = await rig(t, [agent("a", "claim; iab push a inner help --wait; publish")]);
  await bus.push("a", "outer");
  await bus.supervise();
  const isStuck = async () => (await bus.call("overview", {})).attention.find(({ kind }) => kind === "stuck");
  assert.equal((await eventually("it is listed", isStuck, 30_000)).next, "iab cancel inner");
  await bus.ok("cancel", "inner");
  await bus.reaches("outer", "done");
});

test("projects on one bus are told to name their workspaces, and then keep apart", async (t) => {
  const bus = await rig(t, [agent("claude", "claim; publish shop")]);
  const blog = { cwd: join(bus.root, "blog"), env: { IAB_DB: bus.session.location.path } };
  const agents = [agent("claude", "claim; publish blog")];
  await bus.push("claude", "of-shop");
  await bus.call("pause", {});
  writeRoster(blog.cwd, { agents });
  const advice = /the roster in .*shop also has claude[^]*"workspace"/;
  assert.match((await bus.run("doctor", blog)).stdout, advice);
  assert.match((await bus.run("supervise", "--once", blog)).stderr, advice);
  writeRoster(blog.cwd, { workspace: "my blog", agents });
  assert.match((await bus.run("doctor", blog)).stdout, /roster.json:1:\d+: workspace is no name/);
  writeRoster(blog.cwd, { workspace: "Posts", agents });
  await bus.call("resume", {});
  assert.match(await bus.ok("push", "claude", "of-blog", "write", blog), /queued for claude@posts/);
  assert.doesNotMatch((await bus.run("supervise", "--until-idle", blog)).stderr, advice);
  assert.deepEqual([await bus.state("of-shop"), await bus.ok("result", "of-blog", "--raw")], [
    "queued",
    "blog",
  ]);
});

test("join says which projects would share their agents on the hub", async (t) => {
  const hub = await hubMachine(t, { agents: [{ name: "claude" }] });
  await hub.serve();
  await hub.ok("register", "claude");
  const laptop = scratchProject(t);
  const [blog, wiki] = ["blog", "wiki"].map((name) => ({ cwd: join(laptop.root, name) }));
  writeRoster(blog.cwd, [{ name: "claude" }, { name: "kimi" }]);
  writeRoster(wiki.cwd, [{ name: "kimi" }]);
  await laptop.ok("register", "kimi", wiki);
  const [code] = /iab1_\S+/.exec(await hub.ok("invite", "laptop"));
  const { stderr } = await laptop.run("join", code, blog);
  assert.match(stderr, /blog, the roster in .*shop on desk also has claude.*"workspace"/);
  assert.match(stderr, /wiki, the roster in .*blog also has kimi.*"workspace"/);
});

test("a renamed project is told of its old bus, and adopts it with its tasks and spending", async (t) => {
  const bus = await rig(t, [agent("kimi", QUICK, {}, { budget_cap_usd: 5 })]);
  await bus.ok("register", "kimi@shop");
  for (const id of ["t1", "t2"]) await bus.ok("push", "kimi", id, "work");
  await bus.ok("publish", "kimi", "t1", "done", "--force", "--cost-usd", 2);
  const store = { cwd: join(bus.root, "store") };
  renameSync(bus.dir, store.cwd);
  assert.match((await bus.run("push", "kimi", "stray", "work", store)).stderr, /was at .*shop.* adopt /);
  const [item] = await attention(bus, store);
  assert.ok(item.problem.includes(bus.session.location.path));
  assert.ok(item.next.endsWith(`adopt ${bus.dir}`));
  assert.match((await bus.run("doctor", store)).stdout, /WARNING: bus: this project was at/);
  const supervisor = await bus.supervise("--host", "h", store);
  await supervisor.says(/OK: kimi's run[^]* adopt /);
  assert.match((await bus.run("adopt", bus.dir, store)).stdout, /^ERROR: a supervisor is using/);
  supervisor.child.kill("SIGTERM");
  await supervisor.done;
  assert.match((await bus.run("adopt", "../typo", store)).stdout, /^ERROR: no project at .*typo/);
  const [, aside] = /with 1 task, is set aside.*--db (\S+)/.exec(await bus.ok("adopt", "../shop", store));
  assert.equal((await bus.json("show", "stray", "--db", aside, store)).status, "done");
  assert.equal((await bus.json("budget", "kimi", store))[0].left_usd, 3);
  assert.match(await bus.ok("supervise", "--once", store), /^OK: kimi@shop's run/);
  assert.deepEqual(await attention(bus, store), []);
});
