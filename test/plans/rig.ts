// A real repository with a roster of scripted agents, for running plans on the built file.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { endTree } from "../../lib/runner/process/process-tree.ts";
import { scratchProject } from "../support/product.ts";
import { eventually, test as anyTest } from "../support/scratch.ts";

export { eventually };

export function test(name, ...rest) {
  const options = rest.length > 1 ? rest.shift() : {};
  const skip = options.skip || (process.platform === "win32" && "its agents are sh scripts");
  return anyTest(name, { ...options, skip }, ...rest);
}

/** For agents and commands alike. `once NAME` is true only the first time. */
const HELPERS = `
me=$IAB_AGENT_NAME; task=\${IAB_TASK_ID#*/}; round=$IAB_ROUND
mark() { echo "\${2:-$$}" >> "$RIG/$1"; }
gate() { while [ ! -e "$RIG/$1" ]; do sleep 0.05; done; }
once() { mkdir "$RIG/once-$1" 2>/dev/null; }
`;

export const WRITE = 'echo "$task by $me" > "$task.txt"; echo "Wrote $task."';
export const APPROVE = 'echo "VERDICT: approve"';

/** A plan's text. Each task is `id` or `[id, ...lines]`. */
export function planText(settings, ...tasks) {
  const keys = Object.entries(settings).map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`).join("");
  const sections = tasks.map((task) => [task].flat()).map(([id, ...lines]) =>
    `## Task ${id}: Do ${id}\n${lines.join("\n")}\n`
  );
  return `${keys && `---\n${keys}---\n`}Shared words.\n\n${sections.join("\n")}`;
}

export const alone = (id, ...lines) => [id, "after: none", ...lines];

/**
 * `work`, `review` and `final` are sh scripts, which every agent runs. `verify` is one too, for the command `sh "$RIG/verify"`.
 * `agents` are names, or `[name, launch keys, entry keys]`. `project` is one that was made elsewhere.
 */
export function planRig(t, options = {}) {
  const { agents = ["a", "b"], files = { "README.md": "shop\n" }, roster = {}, env = {} } = options;
  const project = options.project ?? scratchProject(t);
  const { root } = project;
  const dir = options.folder ? join(root, options.folder) : project.dir;
  Object.assign(project.env, { RIG: root, GIT_CONFIG_NOSYSTEM: "1" }, env);
  // Keepers and agents outlive whoever started them, but inherit this variable.
  t.defer(() => endTree({ marker: `RIG=${root}` }, 0));
  const gitEnv = {
    PATH: process.env.PATH,
    HOME: project.home,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_OPTIONAL_LOCKS: "0",
  };
  const quiet = [
    "user.name=Test",
    "user.email=test@example.org",
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
  ];
  const git = (...words) =>
    execFileSync("git", [...quiet.flatMap((setting) => ["-c", setting]), ...words], {
      cwd: dir,
      env: gitEnv,
      encoding: "utf8",
      stdio: ["ignore", "pipe", "pipe"],
      maxBuffer: 2 ** 28,
    }).trim();
  const write = (path, content) => {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  };
  const path = (name) => join(root, name);
  const lines = (name) =>
    existsSync(path(name)) ? readFileSync(path(name), "utf8").split("\n").slice(0, -1) : [];
  const script = ({ work = WRITE, review = APPROVE, final = APPROVE, verify = "true" }) => {
    writeFileSync(path("verify"), `${HELPERS}mark verified "\${task:-base}"\n${verify}\n`);
    writeFileSync(
      path("agent"),
      `${HELPERS}cat > "$RIG/prompt"$$; mv "$RIG/prompt"$$ "$RIG/prompt-$IAB_STEP-$(echo "$task" | tr / _)"\n` +
        `if [ "$IAB_REVIEW" = final ]; then mark finals "$me $round"\n${final}\nexit; fi\n` +
        `mark steps "$IAB_STEP $task $me $round"\nif [ $IAB_STEP = work ]; then\n${work}\nelse\n${review}\nfi\n`,
    );
  };
  script(options);
  for (const [name, content] of Object.entries(files)) write(name, content);
  const entries = agents.map((agent) => [agent].flat()).map(([name, launch, entry]) => (
    { name, ...entry, launch: { command: ["sh", path("agent")], ...launch } }
  ));
  write("roster.json", JSON.stringify({ agents: entries, ...roster }, null, 2));
  git("init", "-q", "-b", "main");
  git("add", "-A");
  git("commit", "-q", "-m", "first");

  const inDir = (call) => (...words) =>
    call(...words.filter((word) => typeof word !== "object"), {
      cwd: dir,
      ...words.find((word) => typeof word === "object"),
    });
  const [start, run, ok, json] = [project.start, project.run, project.ok, project.json].map(inDir);
  const rig = {
    ...project,
    dir,
    start,
    run,
    ok,
    json,
    git,
    write,
    path,
    lines,
    script,
    /** Writes `p.md`, so that the plan is named `p`. */
    plan: (settings, ...tasks) => write("p.md", planText(settings, ...tasks)),
    /** Runs it, and gives its exit code, its text and the report, whose `byId` has the tasks. */
    async runPlan(...flags) {
      const { code, stdout, stderr } = await run("plan", "run", "p.md", ...flags);
      return { code, text: stdout + stderr, ...await rig.show() };
    },
    async finish(...flags) {
      const report = await rig.runPlan(...flags);
      assert.deepEqual([report.code, report.state], [0, "done"], report.text);
      return report;
    },
    async show(name = "p") {
      const report = await json("plan", "show", name);
      return { ...report, byId: Object.fromEntries(report.tasks.map((task) => [task.id, task])) };
    },
    open: (gate) => writeFileSync(path(gate), ""),
    marked: (name, nth = 1) => eventually(`line ${nth} of ${name}`, () => lines(name)[nth - 1]),
    says: (process, pattern) =>
      eventually(`${pattern}`, () => pattern.test(process.stdout() + process.stderr())),
    /** The last prompt of that kind for the task. */
    prompt: (step, task) => readFileSync(path(`prompt-${step}-${task}`), "utf8"),
    filesOn: (ref = "iab/p") => git("ls-tree", "-r", "--name-only", ref).split("\n"),
    /** The task of each commit that the plan made, oldest first. */
    mergedTasks: (ref = "iab/p") =>
      git("log", "--reverse", "--format=%(trailers:key=Iab-Task,valueonly)", `main..${ref}`).split(/\s+/)
        .filter(Boolean),
    trees() {
      const plans = join(project.env.IAB_HOME, "plans");
      const folders = readdirSync(plans).flatMap((bus) =>
        readdirSync(join(plans, bus)).map((name) => join(plans, bus, name, "trees"))
      );
      return folders.filter(existsSync).flatMap((folder) =>
        readdirSync(folder).filter((name) => !name.includes("."))
      );
    },
  };
  return rig;
}

export const VERIFY = 'sh "$RIG/verify"';
