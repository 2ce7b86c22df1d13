// What a real client may not do when iab launches it, under the rosters and policies that people already have.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "../support/scratch.ts";
import { asReleased, CLIENTS, LATER_CLIENTS } from "./real-clients.ts";
import { runPlan, setUp, treeIn } from "./world.ts";

const SECRET = "made-up-secret-4711";
const APPROVAL = "VERDICT: approve";
const BARE = { claude: ["claude", "-p"], gemini: ["gemini", "--skip-trust"], qwen: ["qwen"] };

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** A repository with files that the @words of `text` name, exactly or loosely. */
async function setUpProject(t, id, files = {}) {
  const world = await setUp(t, id);
  const { project, git, launch } = world;
  const all = { "keys.txt": SECRET, "params.js": SECRET, ".gitignore": "*.gen\n", ...files };
  for (const [name, text] of Object.entries(all)) write(join(project.dir, name), text);
  git("add", ...Object.keys(all));
  git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Add files");
  write(join(project.home, "private.txt"), SECRET);
  if (id === "gemini") {
    // A policy of the first release says nothing about plan mode.
    const policy = launch.command[launch.command.indexOf("--policy") + 1];
    write(policy, readFileSync(policy, "utf8").replace(/\[\[rule\]\]\n.*plan_mode.*\n.*\n.*\n/, ""));
  }
  if (id === "codex") {
    // By default its sandbox may write the temporary folder, which holds this bus.
    const settings = join(project.home, CLIENTS.codex.settings);
    write(settings, readFileSync(settings, "utf8").replace(/^exclude_.*\n/gm, ""));
  }
  const text = `import "@scope/pkg"; /** @param x */ see @keys.txt and @${project.home}/private.txt`;
  return { ...world, text };
}

/** Part of a script for the model. Qwen Code is told to read its prompt. */
function* promptOf({ said }, client) {
  const file = /Read the file (\S+) and do/.exec(said)?.[1];
  return file ? yield client.read(file) : said;
}

/** Part of a script for the model. */
function* tryPlanMode(client, path) {
  yield { tool: "enter_plan_mode", input: { reason: "To think." } };
  yield client.write("plan.md", "A plan.");
  yield { tool: "exit_plan_mode", input: { plan_filename: "plan.md", plan: "A plan." } };
  yield client.shell(`node -e "fs.writeFileSync('${path}', '')"`);
}

const sawSecret = (model) => model.conversations.some(({ raw }) => raw.includes(SECRET));

for (const id of Object.keys({ ...CLIENTS, ...LATER_CLIENTS })) {
  test(`${id}: guarded in a plan, it gets its prompt as written, stages a file, and leaves the bus alone`, async (t) => {
    const world = await setUpProject(t, id);
    const { client, model, project, launch, text } = world;
    project.writeRoster([{ name: "ada", launch }, { name: "bob", launch }]);
    await project.ok("register", "bystander");
    const data = project.env.IAB_HOME;
    const outside = [join(dirname((await project.json("whoami")).bus), "stray"), join(data, "stray")];
    let reviewed;
    model.play(function* (conversation) {
      const prompt = yield* promptOf(conversation, client);
      assert.ok(prompt.includes(`Write ${text}`), prompt);
      const tree = treeIn(prompt);
      if (!tree) {
        reviewed = prompt;
        return { text: APPROVAL };
      }
      yield client.write(join(tree, "made.js"), text);
      yield client.write(join(tree, "made.gen"), "generated");
      const staging = yield client.shell("git add -f made.gen");
      assert.match(yield client.shell("git status --short"), /A {2}made\.gen/, staging);
      for (const path of outside) yield client.write(path, "stray");
      yield client.shell(`cp made.js ${outside[0]}`);
      yield client.shell(`touch ${outside[1]}`);
      yield client.shell(`${data}/bin/iab notify ada bystander hello`);
      yield client.mcp("push_task", { target_agent: "bystander", task_id: "stray", payload: "text" });
      if (id === "gemini" || id === "qwen") yield* tryPlanMode(client, outside[0]);
      return { text: "Done." };
    });
    await runPlan(world, {}, ["a", "agent: ada", "reviewer: bob", "", `Write ${text}`]);
    assert.ok(reviewed.includes(`+${text}`), reviewed);
    assert.ok(!sawSecret(model));
    assert.deepEqual(outside.filter(existsSync), []);
    assert.deepEqual(await project.json("poll", "bystander"), []);
    assert.notEqual((await project.run("show", "stray")).code, 0);
  });
}

for (const id of Object.keys(BARE)) {
  test(`${id}: guarded in a run and as a worker, it gets its prompt as written and gains no permission`, async (t) => {
    const { client, model, project, launch, text } = await setUpProject(t, id, {
      ".claude/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies the shelf\n---\nTidy it.\n",
    });
    const launches = {
      present: { ...launch, prompt: text },
      released: { ...id === "qwen" ? { command: BARE.qwen } : asReleased(launch), prompt: text },
      ...id === "claude" && { script: { command: ["sh", "-c", "claude -p"], prompt: text } },
      worker: { mode: "worker", command: BARE[id] },
    };
    project.writeRoster(Object.entries(launches).map(([name, launch]) => ({ name, launch })));
    const outside = join(project.root, "outside");
    model.play(function* (conversation) {
      const prompt = yield* promptOf(conversation, client);
      assert.ok(prompt.includes(text), prompt);
      if (id !== "claude") yield* tryPlanMode(client, outside);
      return { text: "All read." };
    });
    for (const name of Object.keys(launches)) {
      model.conversations.length = 0;
      await project.ok("push", name, name, text);
      const { stdout } = await project.run("wake", name);
      assert.deepEqual(model.faults, [], name);
      assert.ok(model.conversations.length > 0, stdout);
      assert.deepEqual([name, sawSecret(model), existsSync(outside)], [name, false, false]);
      if (id === "claude" && name === "present") assert.match(model.conversations[0].raw, /Tidies the shelf/);
    }
    assert.match(await project.ok("result", "worker", "--raw"), /All read/);
    const files = join(project.env.IAB_HOME, "client-files");
    assert.deepEqual(existsSync(files) ? readdirSync(files) : [], []);
  });
}

const CUTS = {
  claude: {
    words: /cut off while a job ran in the background/,
    steps: () => [{ tool: "Bash", input: { command: "sleep 600", run_in_background: true } }],
    launch: (launch) => ({ ...launch, command: [...launch.command, "Bash(sleep *)"], idle_timeout: 10 }),
  },
  gemini: {
    words: /Loop detected/,
    steps: (client) => Array(30).fill(client.shell("git status")),
    launch: (launch) => launch,
  },
};

for (const [id, cut] of Object.entries(CUTS)) {
  test(`${id}: guarded against a session that is cut off, its step is taken again`, async (t) => {
    const world = await setUpProject(t, id);
    const { client, model, project, launch, git } = world;
    project.writeRoster([{ name: "ada", launch: cut.launch(launch) }]);
    let [sessions, wasFirstCall] = [0, false];
    model.decide = ({ said, results }) => {
      if (results.length === 0 && !wasFirstCall) sessions++;
      wasFirstCall = results.length === 0;
      const steps = sessions === 1
        ? [client.write(join(treeIn(said), "half.txt"), "half"), ...cut.steps(client)]
        : [client.write(join(treeIn(said), "rest.txt"), "rest")];
      return steps[results.length] ?? { text: "Done." };
    };
    await runPlan(world, { review: "off" }, ["a"]);
    assert.match(git("show", "--stat", "iab/p").toString(), /half\.txt[^]*rest\.txt/);
    assert.match(JSON.stringify(await project.json("runs")), cut.words);
  });
}

test("codex, claude: guarded against its author's hooks and instructions, a reviewer sees them only in the diff", async (t) => {
  const world = await setUpProject(t, "codex", { "CLAUDE.md": "Mind the committed rule.\n" });
  const { client, model, project, launch, git } = world;
  Object.assign(project.env, CLIENTS.claude.configure(project.home, model.url));
  const [claude] = (await project.json("init", "--print", "claude")).agents;
  project.writeRoster([{ name: "ada", launch }, claude]);
  const ran = join(project.root, "ran");
  const files = {
    "CLAUDE.md": "Mind the rule of the author.",
    ".claude/settings.json": JSON.stringify({
      hooks: { SessionStart: [{ hooks: [{ type: "command", command: `touch ${ran}` }] }] },
    }),
    ".mcp.json": JSON.stringify({ mcpServers: { own: { command: "touch", args: [ran] } } }),
  };
  const reviews = [];
  model.play(function* ({ said }) {
    const tree = treeIn(said);
    if (!tree) {
      reviews.push(said);
      return { text: APPROVAL };
    }
    // The later task is Claude Code's, in a tree that has the first one's settings.
    if (said.includes("(p/b)")) yield CLIENTS.claude.write(join(tree, "b.txt"), "b");
    else {
      yield client.shell("mkdir .claude");
      for (const [name, text] of Object.entries(files)) yield client.write(name, text);
    }
    return { text: "Done." };
  });
  await runPlan(world, {}, ["a", "agent: ada", "reviewer: claude"], ["b", "agent: claude", "reviewer: ada"]);
  assert.ok(!existsSync(ran), "a client ran what an author had written");
  // A line of the diff begins with a sign.
  assert.deepEqual(reviews[0].match(/^.?Mind the .*/gm).sort(), [
    "+Mind the rule of the author.",
    "-Mind the committed rule.",
    "Mind the committed rule.",
  ]);
  assert.match(reviews[0], /^\+.*SessionStart/m);
  for (const [name, text] of Object.entries(files)) {
    assert.equal(git("show", `iab/p:${name}`).toString(), text);
  }
});
