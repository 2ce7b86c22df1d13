// What a run is given: its folder, prompt, placeholders and environment.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { agent, QUICK, rig, test } from "../rig.ts";

const KEEP_PROMPT = `cat > "$RIG/$me.prompt"; ${QUICK}`;

test("cwd: the roster's folder, a relative one, ~, and a registered one over an inherited one", async (t) => {
  const where = (name, cwd?) => agent(name, `mark "$me.cwd" "$(pwd -P)"; ${QUICK}`, { cwd });
  const bus = await rig(t, [
    where("plain"),
    where("relative", "sub"),
    where("tilde", "~/there"),
    where("kimi", "sub"),
    where("kimi@own", "sub"),
  ]);
  const [sub, there, registered] = [join(bus.dir, "sub"), join(bus.home, "there"), bus.path("registered")];
  for (const folder of [sub, there, registered]) mkdirSync(folder);
  for (const name of ["kimi@api", "kimi@own"]) await bus.call("register", { name, cwd: registered });
  await bus.call("register", { name: "kimi@web" });
  const expected = {
    plain: bus.dir,
    relative: sub,
    tilde: there,
    "kimi@api": registered,
    "kimi@own": sub,
    "kimi@web": sub,
  };
  for (const name of Object.keys(expected)) await bus.push(name, name);
  await bus.ok("supervise", "--once", "--roster", join(bus.dir, "roster.json"), { cwd: bus.home });
  for (const [name, folder] of Object.entries(expected)) {
    assert.deepEqual(bus.lines(`${name}.cwd`), [folder], name);
  }
});

test("host: only that machine launches it, in any case and with or without its domain", async (t) => {
  const bus = await rig(t, [
    agent("there", QUICK, { host: "Desk.example.org" }),
    agent("here", QUICK, { host: hostname().toUpperCase() }),
  ]);
  for (const name of ["there", "here"]) await bus.push(name, name);
  assert.match(await bus.ok("wake", "there"), /^NOT_HERE: /);
  assert.match(await bus.ok("wake", "here", "--host", "desk"), /^NOT_HERE: /);
  assert.match(await bus.ok("wake", "there", "--host", "DESK"), /^OK: /);
  assert.match(await bus.ok("wake", "here"), /^OK: /);
});

test("prompt: literal text or a file, with every placeholder and no peer's text", async (t) => {
  const prompt = "{agent}|{iab}|{cwd}|{lease}|{task_ids}|{signals}|{other} {} {{agent}";
  const bus = await rig(t, [
    agent("text", KEEP_PROMPT, { prompt, lease_seconds: 77 }),
    agent("file", KEEP_PROMPT, { prompt: "prompts/é.md" }),
    agent("built-in", KEEP_PROMPT),
  ]);
  mkdirSync(join(bus.dir, "prompts"));
  writeFileSync(join(bus.dir, "prompts/é.md"), "Grüß {agent}\r\n{lease}");
  for (const name of ["text", "file", "built-in"]) {
    await bus.push(name, `${name}-1`, { payload: "PEER TEXT" });
    await bus.call("notify", { author: "text", agent: name, message: "PEER TEXT" });
  }
  await bus.push("text", "urgent", { priority: 5 });
  await bus.ok("supervise", "--once");
  const iab = join(bus.env.IAB_HOME, "bin", "iab");
  assert.equal(
    bus.read("text.prompt"),
    `text|${iab}|${bus.dir}|77|urgent, text-1|2 tasks, 1 notification|{other} {} {text`,
  );
  assert.equal(bus.read("file.prompt"), "Grüß file\r\n10800");
  assert.match(bus.read("built-in.prompt"), /claim built-in --lease 10800/);
  assert.doesNotMatch(bus.read("built-in.prompt"), /PEER TEXT|\{\w+\}/);
});

test("command: every placeholder, no shell, and a private prompt file that is removed", async (t) => {
  const script =
    `for word; do mark words "$word"; done; cat > "$RIG/stdin"; cp -p "$1" "$RIG/copy"; ${QUICK}`;
  const entry = agent("kimi", script, { prompt: "Hello {agent}" });
  entry.launch.command.push(
    "sh",
    "{prompt_file}",
    "{iab}",
    "{bus_dir}",
    "--as={agent}",
    "{cwd}",
    "$HOME; {x} *",
  );
  const bus = await rig(t, [entry]);
  await bus.push("kimi", "t1");
  await bus.ok("wake", "kimi");
  const [promptFile, ...words] = bus.lines("words");
  const [iab, busDir] = [join(bus.env.IAB_HOME, "bin", "iab"), dirname(bus.session.location.path)];
  assert.deepEqual(words, [iab, busDir, "--as=kimi", bus.dir, "$HOME; {x} *"]);
  assert.deepEqual([bus.read("copy"), bus.read("stdin")], ["Hello kimi", ""]);
  assert.equal(statSync(bus.path("copy")).mode & 0o777, 0o600);
  assert.equal(existsSync(promptFile), false);
});

test("a run meets the same bus and roster from any folder, with its name and env", async (t) => {
  const script = `cd /; iab whoami > "$RIG/whoami"; iab presence > "$RIG/presence"
    mark env "$GREETING|$INHERITED|$IAB_RUN"; ${QUICK}`;
  const env = { GREETING: "a b $c", IAB_AGENT_NAME: "impostor" };
  const bus = await rig(t, [agent("kimi", script, { env })], { INHERITED: "yes" });
  const db = ["--db", "../other/bus.db"];
  await bus.ok("push", "kimi", "t1", "work", ...db);
  await bus.ok("wake", "kimi", ...db, { env: { IAB_AGENT_NAME: "boss", IAB_DB: bus.path("wrong.db") } });
  const whoami = JSON.parse(bus.read("whoami"));
  assert.deepEqual(
    [whoami.agent_name, whoami.bus, whoami.roster],
    ["kimi", bus.path("other/bus.db"), join(bus.dir, "roster.json")],
  );
  assert.equal(JSON.parse(bus.read("presence"))[0].status, "alive");
  const [run] = await bus.json("runs", ...db);
  assert.deepEqual(bus.lines("env"), [`a b $c|yes|${run.id}`]);
  assert.equal(run.settled, 1);
});

test("the built-in prompt's very commands work with no PATH and a data folder with spaces", async (t) => {
  // It plays the model: it fills in the capitals of each command that the prompt shows, and runs that.
  const script = `
    prompt=$(cat); printf %s "$prompt" > "$RIG/prompt"; mark rule "$1"
    shown() { printf '%s\\n' "$prompt" | grep -E "^ +.*iab'? $1 " | sed "\${2:-}"; }
    run() { PATH=/nowhere /bin/sh -c "$(shown "$@")"; }
    file=$(shown publish 's/.*--file //')
    id=$(run poll | sed 's/.*"broadcast_id":\\([0-9]*\\).*/\\1/')
    printf %s 'it'"'"'s "here"' > "$file"
    run notify "s/AUTHOR/boss/; s/BROADCAST_ID/$id/"
    run claim
    run result s/INPUT_TASK_ID/first/ > "$file"
    run publish 's/TASK_ID/second/; s/ATTEMPTS/1/'`;
  const entry = agent("kimi", script);
  entry.launch.command.push("sh", "Bash({iab} *)");
  const bus = await rig(t, [entry, { name: "boss" }], { IAB_HOME: join(t.folder(), "my data (é) & $more") });
  const content = "`$(text)` é\r\n";
  await bus.push("boss", "first");
  await bus.call("publish", { agent: "boss", task_id: "first", content, force: true });
  await bus.push("kimi", "second", { after: ["first"] });
  const { broadcast_id } = await bus.json("broadcast", "boss", "kimi", "who is there?");
  assert.match(await bus.ok("wake", "kimi"), /^OK: .*settled 1 task/);
  assert.equal((await bus.call("result", { task_id: "second" })).content, content);
  assert.deepEqual((await bus.json("replies", broadcast_id)).map((reply) => reply.message), [`it's "here"`]);
  const [, allowed] = /^Bash\((.*) \*\)$/.exec(bus.lines("rule")[0]);
  assert.ok(bus.read("prompt").includes(` ${allowed} claim kimi `));
  assert.deepEqual(readdirSync(bus.dir), ["roster.json"]);
});

test("{iab} as the program itself starts, also from a data folder with spaces", async (t) => {
  const command = ["{iab}", "worker", "--agent", "{agent}", "--once", "--", "cat"];
  const bus = await rig(t, [{ name: "kimi", launch: { command } }], {
    IAB_HOME: join(t.folder(), "my data"),
  });
  await bus.push("kimi", "t1");
  assert.match(await bus.ok("wake", "kimi", "--dry-run"), /^DRY_RUN: /);
  assert.match(await bus.ok("wake", "kimi"), /^OK: .*settled 1 task/);
});

test("a prompt with Unicode's line separators reaches the agent whole", async (t) => {
  const prompt = "one\u2028two\u2029three";
  const bus = await rig(t, [agent("kimi", `cat > "$RIG/prompt"; ${QUICK}`, { prompt })]);
  await bus.push("kimi", "t1");
  await bus.ok("wake", "kimi");
  assert.equal(bus.read("prompt"), prompt);
});
