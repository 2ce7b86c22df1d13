// A plan that replays a real repository's last commits, one to a task, under the project's own tests.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { detectCommands } from "../../../lib/setup/project-commands.ts";
import { planText } from "../../plans/rig.ts";
import { rounded, row, timed } from "../figures.ts";
import { outputOf } from "../rig.ts";

// The author edits files, and stages only the new ones that upstream committed although git ignores them.
const AGENT = `set -e; cat > /dev/null
[ $IAB_STEP = work ] || { echo "TESTS: accept, as upstream did"; echo "VERDICT: approve"; exit; }
change="$1/\${IAB_TASK_ID#*/}"
git apply --allow-empty --whitespace=nowarn "$change.patch"
git check-ignore -z --stdin < "$change.added" | git --literal-pathspecs add -f --pathspec-from-file=- --pathspec-file-nul
echo "Applied the change."`;

// One checkout that keeps its dependencies and its build. Like a plan, it tests the base first.
const BY_HAND = `set -e; setup=$1 verify=$2; shift 2
check() { sh -ec "$setup"; sh -ec "$verify"; git checkout -q -- .; }
check
for patch; do git apply --index --allow-empty --whitespace=nowarn "$patch"; check; git commit -q --allow-empty -m task; done`;

export async function replay(
  { rig, runtime, options: { repo, commits = 5, "without-evidence": alsoWithout, ...given } },
) {
  // The project's tools need the user's home and variables, for their caches and registries.
  const own = Object.entries(process.env).filter(([name]) => !/^(IAB_|npm_|GIT_)/.test(name));
  Object.assign(rig.env, Object.fromEntries(own), {
    GIT_CONFIG_GLOBAL: "/dev/null",
  });
  // A project may test its colours.
  delete rig.env.NO_COLOR;
  const git = (...words) => outputOf(rig.start(["git", ...words]));
  const cloneAtBase = async (dir) => {
    await git(
      "clone",
      "-q",
      "-c",
      "user.name=t",
      "-c",
      "user.email=t@t",
      repo,
      dir,
    );
    await git("-C", dir, "reset", "-q", "--hard", `HEAD~${commits}`);
  };
  const ids = (await git(
    "-C",
    repo,
    "rev-list",
    "--first-parent",
    "--reverse",
    `-${commits}`,
    "HEAD",
  )).split(
    "\n",
  );
  await cloneAtBase(rig.dir);
  const found = detectCommands(rig.dir);
  const { setup = found.setup, verify = found.verify } = given;
  if (!verify) {
    throw new Error(
      `iab init finds no tests in ${repo}. Name their command with --verify.`,
    );
  }

  const changes = join(rig.root, "changes");
  mkdirSync(changes);
  for (const id of ids) {
    const diff = ["diff", "--no-renames", `${id}^`, id];
    await git(...diff, "--binary", `--output=${changes}/${id}.patch`);
    await git(
      ...diff,
      "--name-only",
      "-z",
      "--diff-filter=A",
      `--output=${changes}/${id}.added`,
    );
  }
  const launch = { command: ["sh", "-c", AGENT, "sh", changes] };
  rig.write(
    "roster.json",
    JSON.stringify({ agents: ["a", "b"].map((name) => ({ name, launch })) }),
  );
  // The setups fill the package caches, so that neither side pays for downloads.
  for (const commit of setup ? [`${ids[0]}^`, ids.at(-1)] : []) {
    await git("worktree", "add", "-q", "--detach", "../warm", commit);
    await outputOf(rig.start(["sh", "-ec", `cd ../warm; ${setup}`]));
    await git("worktree", "remove", "--force", "../warm");
  }
  const runPlan = async (evidence) => {
    const [name, plan, count] = [
      `evidence-${evidence}`,
      join(rig.root, "replay.md"),
      join(rig.root, evidence),
    ];
    const settings = { name, evidence, ...setup && { setup }, verify: `echo >> ${count}\n${verify}` };
    writeFileSync(plan, planText({ ...settings, writable: count }, ...ids));
    writeFileSync(count, "");
    const cpuBefore = childrenCpuSeconds();
    const ms = await timed(() => outputOf(rig.iab(runtime, ["plan", "run", plan])));
    const cpu = childrenCpuSeconds() - cpuBefore;
    for (const [at, id] of ids.toReversed().entries()) {
      const difference = await git("diff", "--stat", id, `iab/${name}~${at}`);
      if (difference) throw new Error(`The plan's commit differs from upstream's ${id}:\n${difference}`);
    }
    const { tasks } = JSON.parse(await outputOf(rig.iab(runtime, ["plan", "show", name, "--json"])));
    const suites = readFileSync(count).length;
    return { ms, tasks, cost: `${suites} suite runs, ${rounded(cpu)} s of CPU, ${rounded(ms / 1000)} s` };
  };
  const ours = await runPlan("on");
  const marked = ours.tasks.filter(({ evidence }) => evidence.old_tests === "changed");
  for (const { id, evidence } of ours.tasks) {
    const { old_tests, new_tests, unknown = "", failure = "" } = evidence;
    console.error(`${id.slice(-40, -33)} old: ${old_tests}, new: ${new_tests} ${unknown}${failure}`);
  }
  console.error(`With evidence: ${ours.cost}`);
  const without = alsoWithout && await runPlan("off");
  console.error("Each commit has upstream's tree. Now the same by hand.");
  await cloneAtBase("../by-hand");
  const patches = ids.map((id) => `${changes}/${id}.patch`);
  const script = [
    "sh",
    "-c",
    `cd ../by-hand; ${BY_HAND}`,
    "sh",
    setup ?? "",
    verify,
    ...patches,
  ];
  const hand = await timed(() => outputOf(rig.start(script, { env: { CI: "true" } })));
  const tree = await git("rev-parse", "--short", "iab/evidence-on^{tree}");
  return [
    row(`Replaying ${ids.length} commits of ${basename(repo)}`, {
      ours: `${ours.cost}, to upstream's tree ${tree}`,
      baseline: `by hand ${rounded(hand / 1000)} s, with ${[setup, verify].filter(Boolean).join("; ")}`,
      figure: ours.ms / hand,
    }),
    ...without
      ? [
        row("With evidence, against without", {
          ours: ours.cost,
          baseline: without.cost,
          figure: ours.ms / without.ms,
        }),
      ]
      : [],
    row("Commits whose old tests fail", {
      ours: `${marked.length} of ${ids.length}`,
      figure: 100 * marked.length / ids.length,
      unit: "%",
    }),
  ];
}

/** Of the processes that this one has started and seen end, and of theirs. */
function childrenCpuSeconds() {
  const fields = readFileSync("/proc/self/stat", "utf8").split(") ").at(-1).split(" ");
  return (Number(fields[13]) + Number(fields[14])) / 100;
}
