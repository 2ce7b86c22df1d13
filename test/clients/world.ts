// What the tests with real clients share. They are started by run.ts, which isolates them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { planText } from "../plans/rig.ts";
import { scratchProject } from "../support/product.ts";
import { CLIENTS, LATER_CLIENTS, USERS_SECRET } from "./real-clients.ts";
import { startModel } from "./scripted-model.ts";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "start these tests with: npm run test:clients");

/** A repository, a linked work tree for the agent, and the two commands that a new user types. */
export async function setUp(t, id, { hooks = false, data = "data", allow = "" } = {}) {
  const client = CLIENTS[id] ?? LATER_CLIENTS[id];
  const model = await startModel(t);
  const project = scratchProject(t, { env: { [USERS_SECRET.name]: USERS_SECRET.value, SHELL: "/bin/bash" } });
  Object.assign(project.env, client.configure(project.home, model.url));
  project.env.IAB_HOME = join(project.home, data);
  const tree = join(project.root, "tree");
  const git = (...args) => execFileSync("git", args, { cwd: project.dir, env: project.env, stdio: "pipe" });
  git("init");
  git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Start");
  git("worktree", "add", tree);
  if (allow) {
    const manifest = JSON.stringify({ scripts: { test: "echo passed > outcome.txt" } });
    for (const folder of [project.dir, tree]) writeFileSync(join(folder, "package.json"), manifest);
    git("config", "user.name", "test");
    git("config", "user.email", "test@example.com");
  }
  await project.ok("init", id, ...allow ? ["--allow", allow] : []);
  await project.ok("install", id, ...hooks ? ["--hooks"] : []);
  const { launch } = JSON.parse(readFileSync(join(project.dir, "roster.json"), "utf8")).agents[0];
  const changes = () => git("-C", tree, "status", "--porcelain").toString();
  return { client, model, project, tree, launch, changes, git };
}

/** Pushes a task to an instance whose name only the launch can have told the client. */
export async function superviseOneTask({ project, model, tree }, agent) {
  await project.ok("register", agent, "--cwd", tree);
  await project.ok("push", agent, "greet", "Write hello to greeting.txt");
  const { code, stdout } = await project.run("supervise", "--once");
  if (model.faults.length > 0) throw model.faults[0];
  const [run] = await project.json("runs");
  assert.equal(code, 0, `${stdout}\n${run && readFileSync(run.log, "utf8").slice(-3000)}`);
  return run;
}

export function jsonIn(result, key) {
  // A client that runs commands in a terminal gets it indented.
  const found = new RegExp(`\\{"${key}".*\\}|\\{\\n +"${key}"[^]*?\\n\\}`).exec(result);
  assert.ok(found, `no ${key} in the tool's result: ${result}`);
  return JSON.parse(found[0]);
}

/** Writes files into the project's checkout, and commits them. */
export function commitFiles({ project, git }, files) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project.dir, name), text);
  git("add", ...Object.keys(files));
  git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Add files");
}

/** Runs a plan to its end, and returns the report. */
export async function runPlan({ project, model }, settings, ...tasks) {
  writeFileSync(join(project.dir, "p.md"), planText({ verify: "git status", ...settings }, ...tasks));
  const { code, stdout, stderr } = await project.run("plan", "run", "p.md", "--json");
  if (model.faults.length > 0) throw model.faults[0];
  assert.equal(code, 0, `${stdout}${stderr}${model.conversations.at(-1)?.results.join("\n---\n")}`);
  return JSON.parse(stdout);
}

/** The folder that an author's latest prompt names. */
export function treeIn(said) {
  return [...said.matchAll(/by editing the files in (.*?)\.\s/g)].at(-1)?.[1];
}
