// The promises of plans, checked from the outside: against the repository, the agents' own diary and the reports.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { extraRepairs, lostProofs, unaccepted, unreviewedTip } from "./evidence-checks.ts";
import { CAPPED, PARALLEL, RUN_USD, SECRET } from "./project.ts";

/** Why a step may crash here. Anything else is a fault of iab's. */
const KNOWN_CRASH = /SIGKILL|SIGHUP|its keeper died|(^|unattended \()timed out|^exit 1\b/;

/** The files outside its own folder that a task may change. Each begins with the line `first`. */
const SHARED_FILES = ["shared.txt", "CLAUDE.md"];

/** Every promise, with the list of its breaches. */
export function checkPlans({ project, plans, told, chaos, site }) {
  const diary = project.readDiary();
  const runs = plans.map((plan) => ({
    ...plan,
    commits: readCommits(project, plan),
    diary: diary.filter((entry) => entry.plan === plan.name),
  }));
  const each = (check) => runs.flatMap((plan) => check(plan, project));
  const crashes = site.query(
    "SELECT plan, kind, result FROM steps WHERE result IS NOT NULL",
  )
    .map(({ result, ...step }) => ({ ...step, ...JSON.parse(result) }))
    .filter(({ outcome, text }) => ["crashed", "broken"].includes(outcome) && !KNOWN_CRASH.test(text));
  return {
    "every commit passes verify": each(failingCommits),
    "every commit hooked and signed": each(unhooked),
    "each task merged once": each(mergedWrongly),
    "a replay leaves the old branch or the new": each(halfReplayed),
    "each commit approved": each(unapproved),
    "no changed test merged unaccepted": each(unaccepted),
    "each proved test on the branch": each((plan) => lostProofs(plan, project, site)),
    "the last tip had its final review": each(unreviewedTip),
    "at most two repairs": each(extraRepairs),
    "no edit lost": each(lostEdits),
    "nothing left out in silence": each(unlisted),
    "nothing leaked into a task": each(leaks),
    "each step given the right things": diary.filter(({ what }) => what === "given")
      .map(({ subject, agent, detail }) => `in ${subject}, ${agent} was given ${detail}`),
    "no secret kept": [...each(publishedSecrets), ...storedSecrets(project)],
    "the checkout untouched": [
      ...changedFiles(project.checkoutAtStart, project.readCheckout()),
      ...each(({ name, usersCommits, commits }) =>
        usersCommits.filter((own) => !commits.some(({ subject }) => subject === own))
          .map((id) => `the user's commit ${id} is gone from ${name}`)
      ),
    ],
    "spending within its caps": [...each(overspending), ...overCap(diary)],
    "no tree or process left": [
      ...each((plan) => project.treesOf(plan).map((tree) => `${plan.name} left the tree ${tree}`)),
      ...plans.filter(({ mostTrees }) => mostTrees > 2 * PARALLEL)
        .map(({ name, mostTrees }) => `${name} had ${mostTrees} trees`),
      ...chaos.processes().map(({ pid, line }) => `process ${pid} is left: ${line}`),
    ],
    "the repository and the bus intact": [
      ...damage(project),
      ...site.integrity(),
    ],
    "nothing else went wrong": [
      ...told.surprises,
      ...crashes.map(({ plan, kind, text }) => `a ${kind} step of ${plan} crashed: ${text}`),
    ],
  };
}

/** Oldest first. `task` is empty for a commit of the user's. */
function readCommits(project, { name }) {
  if (!project.git("for-each-ref", `refs/heads/iab/${name}`)) return [];
  const trailer = (key) => `%(trailers:key=Iab-${key},valueonly,separator=%x2C)`;
  const format = `--format=%x00%H %P|${trailer("Task")}|${trailer("Reviewer")}|%s`;
  return project.git(
    "log",
    "--reverse",
    "--no-renames",
    "--name-only",
    format,
    `main..iab/${name}`,
  )
    .split("\0").slice(1).map((text) => {
      const [head, ...paths] = text.split("\n").filter(Boolean);
      const [ids, task, reviewer, subject] = head.split("|");
      const [id, ...parents] = ids.split(" ");
      const links = project.git("ls-tree", "-r", id).match(/(?<=^120000 .*\t).*/gm) ?? [];
      return {
        id,
        parents,
        task,
        reviewer,
        subject,
        paths,
        links,
        lines: readLines(project, id),
      };
    });
}

/** Each line that an agent may have written, as `path:line`. */
function readLines(project, commit) {
  return project.git("grep", "-a", "", commit, "--", "tasks", ...SHARED_FILES)
    .split("\n")
    .map((line) => line.slice(commit.length + 1));
}

/** With the scripts as the user wrote them, in a new folder. */
function failingCommits({ commits }, project) {
  const script = `rm -rf "$1/again" && mkdir "$1/again" && git archive "$2" | tar -xC "$1/again" &&
    cd "$1/again" && sh ../setup.sh && sh ../lint.sh bad-and && sh ../lint.sh bad-pipe && sh ../verify.sh`;
  const options = {
    cwd: project.rig.dir,
    env: { PATH: process.env.PATH },
    encoding: "utf8",
  };
  return commits.flatMap(({ id, task }) => {
    const { status, stdout, stderr } = spawnSync("sh", [
      "-c",
      script,
      "sh",
      project.rig.root,
      id,
    ], options);
    return status === 0 ? [] : `${task || id} fails: ${(stdout + stderr).trim()}`;
  });
}

function unhooked({ commits }, project) {
  return commits.filter(({ task }) => task).filter(({ id, paths }) =>
    paths.some((path) => path.endsWith("/unhookable")) ||
    !/^gpgsig [^]*^Hooked: yes$/m.test(project.git("cat-file", "commit", id))
  ).map(({ task }) => `${task} is not signed, or has not passed the hooks`);
}

function mergedWrongly(
  { name, tasks: written, commits, report, seenMerged, usersCommits, rewritten },
) {
  const repairs = report?.tasks.filter(({ is_repair }) => is_repair) ?? [];
  const added = [...repairs, { id: "revision-1" }].map(({ id }) => ({
    id,
    after: written.map(({ id }) => id),
  }));
  const tasks = [...written, ...added];
  const latest = (commit) => rewritten.has(commit) ? latest(rewritten.get(commit)) : commit;
  const placeOf = (id) => commits.findIndex(({ task }) => task === `${name}/${id}`);
  const isPlanned = ({ task }) => tasks.some(({ id }) => task === `${name}/${id}`);
  return [
    ...report?.state === "done" ? [] : [`${name} ended as ${report?.state}`],
    ...commits.filter((commit) =>
      commit.parents.length !== 1 ||
      !(isPlanned(commit) || usersCommits.includes(commit.subject))
    )
      .map(({ id }) => `${name} has the stray commit ${id}`),
    ...tasks.flatMap(({ id, after }) => {
      const count = commits.filter(({ task }) => task === `${name}/${id}`).length;
      if (count !== 1) return `${name}/${id} has ${count} commits`;
      return after.filter((other) => placeOf(other) > placeOf(id)).map((
        other,
      ) => `${name}/${id} is before ${other}`);
    }),
    ...new Set(
      seenMerged.filter(({ id, commit }) => commits[placeOf(id)]?.id !== latest(commit))
        .map(({ id, commit }) => `${name}/${id} was reported as ${commit}, which is not its commit`),
    ),
  ];
}

/** After each end of `plan update` or `revise`, killed or not, the branch has every task, on the old base or the new. */
function halfReplayed({ name, sightings }, project) {
  const tasksOf = (tip) =>
    project.git("log", "--reverse", "--format=%(trailers:key=Iab-Task,valueonly)", tip).split(/\s+/).join(
      " ",
    );
  const has = (tip, commit) => project.git("rev-list", commit, `^${tip}`) === "";
  return sightings.filter(({ old, onto, tip, isOver }) =>
    !tasksOf(tip).startsWith(tasksOf(old)) || !(has(tip, onto) || (has(tip, old) && !isOver))
  ).map(({ tip }) => `${name} was left at ${tip}`);
}

/** The task's last agent has to be its reviewer, and to have approved the files that were merged. */
function unapproved({ review, commits, diary }) {
  return commits.filter(({ task }) => task && review !== "off").flatMap(
    ({ task, reviewer, lines }) => {
      const entries = diary.filter(({ subject }) => subject === task);
      const lastWork = entries.findLastIndex(({ what }) => what === "work");
      const last = entries.slice(lastWork + 1).findLast(({ what }) =>
        what === "review" || what === "approve"
      );
      if (last?.what !== "approve") {
        return `${task} was not approved after its last work`;
      }
      if (last.agent !== reviewer) {
        return `${task} names ${reviewer}, but ${last.agent} approved it`;
      }
      if (reviewer === entries[lastWork]?.agent && reviewer !== "operator") {
        return `${task} was approved by its author`;
      }
      const merged = lines.findLast((line) => line.startsWith(`${folderOf(task)}log:`))
        ?.split(":")[1] ?? "";
      return reviewer === "operator" || last.detail === merged ? [] : `${task} was approved with other files`;
    },
  );
}

function lostEdits({ commits, diary }) {
  return diary.filter(({ what }) => what === "edit").flatMap(
    ({ subject, run, detail: path }) => {
      const from = commits.findIndex(({ task }) => task === subject);
      const isKept = from >= 0 &&
        commits.slice(from).every(({ lines }) => lines.includes(`${path}:${run}`));
      return isKept ? [] : `${subject} lost what run ${run} wrote in ${path}`;
    },
  );
}

/** What an author ignored, stashed or left on another branch is in its commit, or listed and can be had back. */
function unlisted({ name, commits, diary, report }, project) {
  return diary.filter(({ what }) => what === "aside").flatMap(
    ({ subject, run, detail: path }) => {
      if (
        commits.find(({ task }) => task === subject)?.lines.includes(
          `${path}:${run}`,
        )
      ) return [];
      const task = report?.tasks.find(({ id }) => subject === `${name}/${id}`);
      if (!task?.left_out?.includes(path)) {
        return `${subject} does not list ${path}`;
      }
      // Into another folder, since the checkout has to stay as it is.
      const folder = mkdtempSync(project.path("recovered-"));
      spawnSync("sh", ["-c", task.recover.replace(project.rig.dir, folder)], {
        cwd: folder,
      });
      const isBack = existsSync(join(folder, path)) &&
        readFileSync(join(folder, path), "utf8") === `${run}\n`;
      return isBack ? [] : `${subject} cannot recover ${path}`;
    },
  );
}

function publishedSecrets({ name, commits, report }, project) {
  return [
    ...commits.filter(({ id }) => project.git("show", "--text", id).includes(SECRET))
      .map(({ id, task }) => `the commit of ${task || id} has a secret`),
    ...JSON.stringify(report ?? {}).includes(SECRET) ? [`the report of ${name} has a secret`] : [],
  ];
}

/** In the bus, or in the data folder with its logs. */
function storedSecrets({ rig }) {
  const files = readdirSync(rig.env.IAB_HOME, {
    recursive: true,
    withFileTypes: true,
  })
    .filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return [rig.db, `${rig.db}-wal`, ...files].filter((file) =>
    existsSync(file) && readFileSync(file).includes(SECRET)
  )
    .map((file) => `${file} has a secret`);
}

/** Whatever a command, a reviewer or another task made. Each line that an author writes is its run's id. */
function leaks({ commits, diary }) {
  const seen = diary.filter(({ what }) => what === "saw").map((
    { subject, detail },
  ) => `${subject} saw ${detail}`);
  return seen.concat(commits.flatMap(({ task, paths, links, lines }, at) => {
    if (!task) return [];
    const before = new Set(
      commits[at - 1]?.lines ?? SHARED_FILES.map((path) => `${path}:first`),
    );
    const isOwn = (line) =>
      diary.some(({ what, subject, run }) => what === "work" && subject === task && line.endsWith(`:${run}`));
    return [
      ...paths.filter((path) => !SHARED_FILES.includes(path) && !mayChange(task, path)),
      ...links.map((path) => `the link ${path}`),
      ...lines.filter((line) => !before.has(line) && !isOwn(line)),
    ].map((stray) => `${task} has ${stray}`);
  }));
}

function changedFiles(before, after) {
  return Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name])
    .map((name) => `${name} has changed`);
}

/** Budgets are whole numbers of runs, so not even the last run may pass one. */
function overspending({ name, diary, report }) {
  let [budget, spent] = [0, 0];
  const breaches = [];
  for (const entry of diary) {
    if (entry.what === "budget") budget = Number(entry.detail);
    if (isPaid(entry) && (spent += RUN_USD) > budget) {
      breaches.push(`${name} spent $${spent} of $${budget}`);
    }
  }
  if (report?.cost_usd < spent) {
    breaches.push(`${name} spent $${spent}, and reports $${report.cost_usd}`);
  }
  return breaches;
}

/** Nothing is counted while a reset is under way, or after one that was killed and may have happened. */
function overCap(diary) {
  let spent = 0;
  return diary.flatMap((entry) => {
    if (entry.what === "reset-begins") spent = -Infinity;
    if (entry.what === "reset-ends") spent = 0;
    const isOver = entry.agent === CAPPED.name && isPaid(entry) &&
      (spent += RUN_USD) > CAPPED.budget_cap_usd;
    return isOver ? `${CAPPED.name} spent $${spent} of $${CAPPED.budget_cap_usd}` : [];
  });
}

function damage(project) {
  try {
    project.git("fsck", "--no-dangling");
    return [];
  } catch (error) {
    return [`git fsck: ${error.stdout}${error.stderr}`];
  }
}

/** A run that its vendor turns away costs nothing. */
function isPaid({ what, agent, detail }) {
  return (what === "work" || what === "review") && agent !== "operator" && !detail.endsWith("limit");
}

/** A task's own folders and test, and the tests that proved a finding against it. */
function mayChange(task, path) {
  const id = task.split("/")[1];
  const judged = id.startsWith("repair-") ? `(${id}|final)` : id;
  return RegExp(`^((tasks|units)/${id}/|test/${id}\\.sh$|test/${judged}-proof-)`).test(path);
}

function folderOf(task) {
  return `tasks/${task.split("/")[1]}/`;
}
