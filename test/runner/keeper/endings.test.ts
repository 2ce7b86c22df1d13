// The built file with agents that print what the real clients were recorded to print.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { shellWord } from "../../../lib/base/shell.ts";
import { runAgent } from "../../../lib/runner/keeper/run-agent.ts";
import { RunLog } from "../../../lib/runner/keeper/run-files.ts";
import { Secrets } from "../../../lib/project/secrets.ts";
import { RunLock } from "../../../lib/runner/keeper/run-lock.ts";
import { findProgram } from "../../../lib/project/programs.ts";
import { FINAL_MESSAGE, readRecording } from "../../clients/recordings.ts";
import { BUILT, onRuntime, startProcess } from "../../support/product.ts";
import { test as anyTest } from "../../support/scratch.ts";
import { agent, eventually, GATED, QUICK, rig, test } from "../rig.ts";

const print = (text) => `printf %s ${shellWord(text)}`;
const stdoutOf = (name) => readRecording(name).stdout;
/** Up to and including the first line that matches. */
const upTo = (pattern, name) => new RegExp(`^[^]*?${pattern}.*\\n`).exec(stdoutOf(name))[0];
const statusOf = async (bus, name) => (await bus.json("status")).agents.find((row) => row.agent === name);

test("a limit uses no attempt, moves the work to the fallback, and ends at the reset", async (t) => {
  const limit = stdoutOf("claude-limit").replace(/"resetsAt":\d+/g, '"resetsAt":RESET');
  const refuse = `${print(limit)} | sed "s/RESET/$(($(date +%s) + 4))/g"; exit 1`;
  const script = `claim; if [ -e "$RIG/refused" ]; then publish; else mark refused; ${refuse}; fi`;
  const bus = await rig(t, [
    agent("alone", script),
    agent("first", `claim; ${print(stdoutOf("codex-overload"))}; exit 1`, {}, { fallback: "second" }),
    agent("second", QUICK),
  ]);
  const supervisor = await bus.supervise();
  for (const name of ["alone", "first"]) await bus.push(name, name, { max_attempts: 1 });
  for (const id of ["alone", "first"]) await bus.reaches(id, "done");
  await supervisor.says(/hit your 5-hour limit/);
  const [refused, next] = await bus.runs("alone");
  assert.equal(refused.outcome, "limited");
  const [{ data }] = await bus.events("limit", { agent: "alone" });
  assert.ok(next.started_at >= data.limit.until, `${next.started_at}, ${data.limit.until}`);
  assert.equal((await bus.call("result", { task_id: "first" })).author, "second");
  assert.match((await statusOf(bus, "first")).limit.words, /at capacity/);
});

test("a bad key needs you, an exit code can mean a limit, and other failures give their words", async (t) => {
  const denial = JSON.stringify({
    type: "result",
    total_cost_usd: 0,
    permission_denials: [{ tool_name: "Bash" }],
  });
  const bus = await rig(t, [
    agent("keyless", `${print(readRecording("gemini-bad-key-released").stderr)} >&2; exit 144`),
    agent("coded", "claim; echo slow down >&2; exit 75", { limit_exit_codes: [75] }),
    agent("plain", "echo one >&2; echo rate limit exceeded >&2; exit 75"),
    agent("denied", print(denial)),
  ]);
  const expected = {
    keyless: ["signed_out", /^exit 144; API key not valid/],
    coded: ["limited", /^exit 75; slow down/],
    plain: ["failed", /^exit 75; rate limit exceeded;/],
    denied: ["idle", /^exit 0; denied Bash;/],
  };
  for (const name of Object.keys(expected)) await bus.push(name, name, { max_attempts: 1 });
  await bus.run("supervise", "--once");
  for (const [name, [outcome, detail]] of Object.entries(expected)) {
    const run = await bus.ended(name);
    assert.equal(run.outcome, outcome, name);
    assert.match(run.detail, detail);
    assert.equal(await bus.state(name), "queued");
  }
  const { problem } = (await bus.json("status")).attention.find(({ kind }) => kind === "signed_out");
  assert.match(problem, /API key not valid.*Run gemini and type \/auth/);
});

test("only a streaming client's silence is a stall, and one that lingers has not failed", async (t) => {
  const launch = { idle_timeout: 2 };
  const result = stdoutOf("claude-ok-released");
  const job = '{"type":"system","subtype":"background_tasks_changed","tasks":[{}]}\n';
  const { stdout, stderr } = readRecording("opencode-limit");
  const bus = await rig(t, [
    agent("stalls", `${print(upTo("init", "claude-ok"))}; gate never`, launch),
    agent("waits", `claim; ${print(stdout)}; sleep 1; ${print(stderr)} >&2; gate never`, { idle_timeout: 5 }),
    agent("lingers", `${QUICK}; ${print(stdoutOf("gemini-ok"))}; gate go; exit 9`, launch),
    // These outlast the others.
    agent("in-tool", `${print(upTo("command_execution", "codex-ok"))}; ${GATED}`, launch),
    agent("plain", GATED, launch),
    agent("has-job", `${print(job + stdoutOf("claude-ok"))}; ${GATED}`),
    agent("sessions", `${print(result)}; ${GATED}`, launch),
    agent("goes-on", `${print(stdoutOf("codex-ok"))}; echo testing; ${GATED}`, launch),
  ]);
  const patient = ["in-tool", "plain", "has-job", "sessions", "goes-on"];
  await bus.supervise();
  for (const name of patient) await bus.push(name, name);
  await bus.marked("working", patient.length);
  for (const name of ["stalls", "waits", "lingers"]) await bus.push(name, name);
  await eventually("its activity shows", async () => {
    return /^shell .* claim/.test((await bus.runs("in-tool"))[0].data.progress?.activity);
  });
  const endings = [];
  for (const name of ["stalls", "waits", "lingers"]) endings.push((await bus.ended(name)).outcome);
  assert.deepEqual(endings, ["stalled", "limited", "ok"]);
  assert.match((await bus.ended("stalls")).detail, /^printed nothing for 2 s/);
  bus.assertAllGone("lingers");
  bus.open("go");
  for (const name of patient) assert.match((await bus.ended(name)).detail, /^exit 0; settled 1 task/, name);
});

test("a shutdown's SIGTERM to the keeper and the agent uses no attempt", async (t) => {
  const bus = await rig(t, [agent("kimi", GATED)]);
  await bus.push("kimi", "t1", { max_attempts: 1 });
  bus.start("wake", "kimi");
  await bus.marked("working");
  const run = await bus.running("kimi");
  for (const pid of [run.agent_pid, run.keeper_pid]) process.kill(pid, "SIGTERM");
  assert.deepEqual([(await bus.ended("kimi")).outcome, await bus.state("t1")], ["stopped", "queued"]);
});

test("commands run in turn under one lock, and each gives its final message", async (t) => {
  const bus = await rig(t, [agent("kimi", QUICK)]);
  await bus.push("kimi", "t1");
  const job = { id: `turns-${process.pid}`, agent: "kimi", timeoutMs: 60_000 };
  const path = bus.path("run.log");
  await bus.call("beginRun", {
    id: job.id,
    agent: "kimi",
    host: "h",
    keeper_pid: 1,
    keeper_birth: "b",
    log: path,
  });
  const [lock, log] = [new RunLock(bus.session.bus, job, new AbortController().signal), new RunLog(path)];
  t.defer(() => lock.release().then(() => log.close("over")));
  const messageOf = async (input) => {
    const command = { argv: ["cat"], cwd: bus.dir, env: { ...bus.env, TURN: bus.root } };
    return (await runAgent(lock, `TURN=${bus.root}`, {
      command,
      input,
      timeoutMs: 60_000,
      log,
      secrets: new Secrets([]),
    }))
      .finalMessage;
  };
  assert.equal(await messageOf(stdoutOf("opencode-ok")), FINAL_MESSAGE);
  assert.equal(await messageOf(upTo("tool_use", "claude-ok")), "");
  assert.equal(await messageOf("plain\0\n"), "plain\ufffd\n");
  for (const size of [100_000, 1e6]) {
    const long = await messageOf(`first\n${"€".repeat(size)}\nlast`);
    assert.match(long, /^first\n€+\ufffd?\n\n\[iab: .*\]\n\n\ufffd*€+\nlast$/);
    assert.ok(Buffer.byteLength(long) <= 256 * 1024);
  }
});

async function loggedRun(t) {
  const bus = await rig(t, [agent("kimi", `${QUICK}; cat "$RIG/out"`)]);
  writeFileSync(bus.path("out"), `${stdoutOf("claude-ok")}\x1b]0;title\x07\n`);
  await bus.push("kimi", "t1");
  await bus.ok("wake", "kimi");
  const { id, log } = await bus.ended("kimi");
  return { bus, id, log };
}

test("in a pipe, a log is as it was printed", async (t) => {
  const { bus, id, log } = await loggedRun(t);
  assert.equal((await bus.run("runs", "--log", id)).stdout, readFileSync(log, "utf8"));
});

const hasScript = process.platform === "linux" && findProgram("script", process.env, ".");

anyTest(
  "on a terminal, a log is a transcript",
  { skip: !hasScript && "needs util-linux's script" },
  async (t) => {
    const { bus, id } = await loggedRun(t);
    const line = [...onRuntime(BUILT), "runs", "--log", id].map(shellWord).join(" ");
    const options = { cwd: bus.dir, env: bus.env, input: null };
    const { stdout } = await startProcess(t, ["script", "-qec", line, "/dev/null"], options).done;
    const shown = stdout.replaceAll("\r", "");
    assert.match(shown, /^> Bash \S+ claim claude .*\n {2}\{"task_id":"t".*\n> Bash .*\n {2}OK: t is done/m);
    assert.ok(
      shown.endsWith(`${FINAL_MESSAGE}\n[end of session]\n\\u001b]0;title\\u0007\n\n[iab: exit 0]\n`),
      shown,
    );
  },
);

test("a released lock leaves no listener on its keeper's signal, which outlives many runs", async (t) => {
  const bus = await rig(t, [agent("kimi", QUICK)]);
  const { signal } = new AbortController();
  const lock = new RunLock(bus.session.bus, { id: "r", agent: "kimi", timeoutMs: 60_000 }, signal);
  const whileHeld = getEventListeners(signal, "abort").length;
  await lock.release();
  assert.deepEqual([whileHeld, getEventListeners(signal, "abort").length], [1, 0]);
});
