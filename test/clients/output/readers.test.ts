import assert from "node:assert/strict";
import { SessionState } from "../../../lib/clients/output/session-state.ts";
import { Transcript } from "../../../lib/clients/output/transcript.ts";
import { ClientWatch } from "../../../lib/runner/keeper/client-watch.ts";
import { test } from "../../support/scratch.ts";
import { CASES, FINAL_MESSAGE, readRecording } from "../recordings.ts";

const lines = (...events) => events.map((event) => `${JSON.stringify(event)}\n`).join("");
const result = (fields) => ({ type: "result", subtype: "success", is_error: false, ...fields });

/** Reads the output of a script in pieces of `size` bytes, as the keeper would. */
function read(
  { stdout = "", stderr = "", exit = 0, zone = undefined, argv = ["wrapper"], task = undefined },
  size = 65536,
) {
  const watch = new ClientWatch({
    argv,
    cwd: ".",
    env: { CODEX_HOME: import.meta.dirname, TZ: zone, IAB_TASK_ID: task },
  });
  for (const [stream, text] of Object.entries({ stdout, stderr })) {
    const bytes = Buffer.from(text);
    for (let at = 0; at < bytes.length; at += size) watch.add(bytes.subarray(at, at + size), stream);
  }
  watch.close();
  const outcome = exit === null ? "stalled" : exit === 0 ? "ok" : "failed";
  return { ...watch.explain({ outcome, detail: `exit ${exit}` }), state: watch.state };
}

for (const { name, id, outcome, words, resetsIn, zone, released } of CASES) {
  test(`the recording ${name} reads as ${outcome}, however it is cut into pieces`, (t) => {
    const recording = readRecording(name);
    const { now } = Date;
    Date.now = () => recording.now * 1000;
    t.defer(() => Date.now = now);
    for (const size of [7, 65536]) {
      const ending = read({ ...recording, zone, task: "t" }, size);
      assert.equal(ending.outcome, outcome);
      assert.equal(ending.resets_at, resetsIn && recording.reset * 1000);
      assert.equal(!!ending.sign_in, outcome === "signed_out");
      assert.equal(ending.state.streamed, !released);
      if (words) assert.match(ending.words, words);
      if (outcome !== "ok") continue;
      assert.deepEqual([ending.state.message, ending.tokens, ending.words], [FINAL_MESSAGE, 3150, undefined]);
      // Codex's events name no model.
      assert.deepEqual([ending.cost_usd > 0, !!ending.cost_is_estimate], [true, id === "codex"]);
    }
    assert.doesNotMatch(recording.stdout + recording.stderr, /(^|[\s"'(])\/(tmp|home|root|work|Users)\//);
  });
}

test("a failure that an agent only reads or quotes is none", () => {
  for (const { name } of CASES.filter(({ outcome }) => outcome === "limited")) {
    const { stdout, stderr } = readRecording(name);
    const content = stdout + stderr;
    const quoting = [
      lines({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: "1", content }] } }),
      lines(result({ result: content, total_cost_usd: 1 })),
      lines({ type: "item.completed", item: { type: "agent_message", text: content } }),
      lines({ type: "message", role: "assistant", content }),
      lines({ type: "text", part: { text: content } }),
      `It printed:\n\`\`\`json\n${stdout}\`\`\`\n`,
    ];
    for (const stdout of quoting) assert.equal(read({ stdout, exit: 1 }).outcome, "failed", name);
    assert.equal(read({ stderr: content }).outcome, "ok", name);
  }
  const healthy = lines(
    {
      type: "rate_limit_event",
      rate_limit_info: { status: "allowed", overageStatus: "rejected", resetsAt: 1 },
    },
    { type: "error", message: "Reconnecting... 429 rate limit" },
    { type: "system", subtype: "api_retry", error_status: 429, error: "rate_limit" },
  );
  assert.equal(read({ stdout: healthy }).outcome, "ok");
});

test("in a script, the last session decides the ending, whatever the exit code", () => {
  const [limit, ok] = ["codex-limit", "claude-ok"].map((name) => readRecording(name).stdout);
  assert.equal(read({ stdout: `${limit}trying another\n${ok}` }).outcome, "ok");
  assert.equal(read({ stdout: `starting\n${ok}${limit}done\n` }).outcome, "limited");
});

test("a command that was handed its task is cut off if its client exits 0 short of a result", () => {
  const job = lines({ type: "system", subtype: "background_tasks_changed", tasks: [{}] });
  const cuts = [
    ...["claude", "codex", "gemini", "opencode"].map((id) => ({
      stdout: readRecording(`${id}-ok`).stdout.replace(/.*\n$/, ""),
    })),
    { stdout: job + readRecording("claude-ok").stdout },
    { argv: ["codex", "exec", "--json"] },
    { argv: ["claude", "-p", "--output-format=json"] },
    { argv: ["gemini", "-o", "stream-json"] },
  ];
  for (const cut of cuts) {
    const { outcome, words } = read({ ...cut, task: "t" });
    assert.equal(outcome, "failed", JSON.stringify(cut));
    assert.match(words, /cut off/);
    // An agent that claims its tasks says by publishing what it has finished.
    assert.equal(read(cut).outcome, "ok");
  }
  const whole = [{}, { argv: ["claude", "-p"] }, { argv: ["codex", "exec", "--json"], stdout: "Done.\n" }];
  for (const run of whole) assert.equal(read({ ...run, task: "t" }).outcome, "ok");
});

test("Gemini CLI's success is a failure if it has just stopped the agent", () => {
  const { stdout } = readRecording("gemini-ok");
  const before = (type, severity, message) =>
    stdout.replace(RegExp(`^(?=\\{"type":"${type}")`, "m"), lines({ type: "error", severity, message }));
  const loop = "Loop detected, stopping execution";
  const stops = [
    [loop, before("result", "warning", loop)],
    ["Maximum session turns exceeded", before("result", "error", "Maximum session turns exceeded")],
    [loop, lines({ ...JSON.parse(readRecording("gemini-ok-released").stdout), warnings: [loop] })],
  ];
  for (const [message, stdout] of stops) {
    const { outcome, words, tokens } = read({ stdout });
    assert.deepEqual([outcome, words, tokens], ["failed", message, 3150]);
  }
  assert.equal(read({ stdout: before("result", "warning", "Agent execution blocked: later") }).outcome, "ok");
  assert.equal(read({ stdout: before("tool_use", "error", "An empty response") }).outcome, "ok");
});

test("a client's lost connection is an outage, in its events or as its last error, but another program's is not", () => {
  const words = "API Error: Unable to connect to API (ENOTFOUND)";
  const outcomes = [
    { stdout: lines(result({ is_error: true, result: words })) },
    { argv: ["copilot"], stderr: words },
    { stderr: words },
    {
      stdout: lines({
        type: "turn.failed",
        error: { message: "unexpected status 400: internal error in the input" },
      }),
    },
  ].map((run) => read({ ...run, exit: 1 }).outcome);
  assert.deepEqual(outcomes, ["unreachable", "unreachable", "failed", "failed"]);
});

test("another program fails with the last line of its error output", () => {
  const stderr = "first\n\x1b[31mrate limit exceeded\0\x1b[0m\r\n\n";
  const { outcome, words } = read({ stderr, exit: 3 });
  assert.deepEqual([outcome, words], ["failed", "rate limit exceeded\ufffd"]);
  assert.ok(read({ stderr: "é".repeat(5e6), exit: 3 }).words.length <= 400);
});

test("sessions add up, but a resumed one counts only what it adds", () => {
  const cost = (...sessions) =>
    read({
      stdout: lines(
        ...sessions.map(([session_id, total_cost_usd]) => result({ session_id, total_cost_usd })),
      ),
    })
      .cost_usd;
  assert.equal(cost(["a", 5], ["b", 5], [undefined, 5], [undefined, 6]), 21);
  assert.equal(cost(["a", 5], ["b", 1], ["a", 7]), 8);
  assert.equal(cost(["a", 5], ["a", 5], ["a", 2]), 12);
  // After a subagent in the background, Claude Code prints one result for each turn, all with the same total.
  const twice = ["1", "2"].map((uuid) => result({ session_id: "a", total_cost_usd: 5, uuid }));
  assert.equal(read({ stdout: lines(...twice) }).cost_usd, 5);
});

test("a run names its session, and a run that resumes it is charged only for what it adds", () => {
  const run = (stdout, resumedUsage) => {
    const state = new SessionState({ resumedUsage });
    state.add(Buffer.from(stdout), "stdout");
    return state;
  };
  for (
    const [id, isCumulative] of Object.entries({ claude: true, codex: true, gemini: false, opencode: false })
  ) {
    const { stdout } = readRecording(`${id}-ok`);
    const first = run(stdout);
    assert.match(stdout, RegExp(`"(session_id|thread_id|sessionID)":"${first.session.id}"`));
    const doubled = stdout.replace(/(?<=":)(3000|150|0\.015)(?=[,}])/g, (figure) => 2 * figure);
    const second = run(isCumulative ? doubled : stdout, first.session.usage);
    assert.deepEqual(second.usage, first.usage, id);
    assert.equal(second.session.usage.tokens, isCumulative ? 6300 : undefined, id);
  }
});

test("a session that is cut short keeps the tokens of its steps, and an estimate of their cost", () => {
  const steps = readRecording("claude-ok").stdout.replace(/.*total_cost_usd.*\n/, "");
  const { tokens, cost_usd, cost_is_estimate, state } = read({ stdout: steps, exit: null });
  assert.deepEqual([tokens, cost_usd > 0, cost_is_estimate, state.isOpen, state.costIsLate], [
    3003,
    true,
    true,
    true,
    true,
  ]);
});

test("events are found in a list, with odd line ends, and after a line that is too long", () => {
  const event = result({ result: "a\u2028b", total_cost_usd: 1 });
  const listed = read({ stdout: lines([{ type: "system", subtype: "init" }, event]) });
  assert.deepEqual([listed.cost_usd, listed.state.streamed], [1, false]);
  const stdout = `{"subtype":"${"x".repeat(5e6)}"}\n{\nnull\n[]\n${JSON.stringify(event)}\r\n${
    JSON.stringify(event)
  }`;
  const { cost_usd, state } = read({ stdout });
  assert.deepEqual([cost_usd, state.message], [2, "a\u2028b"]);
});

test("a tool call is open from its start to its result, and is the latest activity", () => {
  for (const id of ["claude", "codex", "gemini"]) {
    const state = new SessionState();
    const open = readRecording(`${id}-ok`).stdout.split(/(?<=\n)/).flatMap((line) => {
      state.add(Buffer.from(line), "stdout");
      return state.toolIsOpen ? [state.activity.match(/claim|publish/)[0]] : [];
    });
    assert.deepEqual([[...new Set(open)], state.toolIsOpen, state.phase], [
      ["claim", "publish"],
      false,
      "ended",
    ], id);
  }
});

test("each client's log gives the same transcript", () => {
  for (const id of ["claude", "codex", "gemini", "opencode"]) {
    const [transcript, log] = [
      new Transcript(),
      Buffer.from(`${readRecording(`${id}-ok`).stdout}[iab: exit 0]`),
    ];
    const entries = [...transcript.add(log), ...transcript.finish()]
      .filter(({ kind }) => kind !== "notice");
    const kinds = ["tool", "tool_result", "tool", "tool_result", "text", "end", "plain"];
    assert.deepEqual(entries.map(({ kind }) => kind), kinds, id);
    assert.deepEqual([entries[4].text, entries[5].message], [FINAL_MESSAGE, undefined], id);
    assert.match(entries[3].output, /OK: t is done/, id);
  }
});

test("an event of megabytes keeps its figures and both ends of its text, wherever an escape falls", () => {
  for (const filler of ['\\"', "\u0001é\n", "€", "\\"]) {
    for (let shift = 0; shift < 7; shift++) {
      const text = `first${"x".repeat(shift)}\n${filler.repeat(200_000)}\n${"x".repeat(shift)}last`;
      const { cost_usd, state } = read({ stdout: lines(result({ result: text, total_cost_usd: 1 })) });
      assert.equal(cost_usd, 1);
      assert.match(state.message, /^first[^]*left out[^]*last$/);
    }
  }
});
