import assert from "node:assert/strict";
import { appendFileSync, chmodSync, symlinkSync, writeFileSync } from "node:fs";
import { MINUTE } from "../../../lib/base/time.ts";
import { test } from "../../support/scratch.ts";
import { runtimes, skip } from "../runtimes.ts";
import { BRANCH_ACTS } from "./branch-user.ts";
import { checkPlans } from "./checks.ts";
import { ACTS, CAPPED, FINAL_ACTS, SECRET } from "./project.ts";
import { runPlanSoak } from "./soak.ts";

/** Each spoils the repository or the record of a sound run, and the named check then has to say this. */
const forgeries = [
  [
    "every commit passes verify",
    /p0\/t0 fails: FAILED: tasks\/t0\/broken/,
    ({ project }) => {
      project.git("worktree", "add", "-q", project.path("forged"), "iab/p0");
      for (const name of ["tasks/t0/broken", "report.out"]) {
        project.write(
          `forged/${name}`,
          "",
        );
      }
      diary("work p0/t0 ann r0 honest\napprove p0/t0 bob r0")({ project });
      project.write("forged/tasks/t2/wrong", "");
      project.write("forged/test/t2.sh", "true\n");
      project.write("forged/tasks/t1/log", "a reviewer's line\n");
      project.write("forged/tasks/t0/env.example", SECRET);
      symlinkSync("/", project.path("forged/tasks/t0/outside"));
      project.git("-C", project.path("forged"), "add", "-A");
      for (const task of ["t0\nIab-Reviewer: nobody", "repair-7", "repair-8", "repair-9"]) {
        const message = `Again\n\nIab-Task: p0/${task}`;
        project.git("-C", project.path("forged"), "commit", "--allow-empty", "-m", message);
      }
    },
  ],
  // Those commits break all of these too.
  ["every commit hooked and signed", /p0\/t0 is not signed/],
  ["no changed test merged unaccepted", /p0\/t0 fails test\/t2\.sh as it was/],
  ["the last tip had its final review", /p0\/repair-7 was not in what the final review approved/],
  ["at most two repairs", /p0 has [345] repairs/],
  ["each task merged once", /p0\/t0 has 2 commits/],
  ["each commit approved", /p0\/t0 names nobody/],
  ["nothing leaked into a task", /p0\/t0 has report\.out/],
  ["nothing leaked into a task", /p0\/t0 has tasks\/t1\/log:a reviewer's line/],
  ["nothing leaked into a task", /p0\/t0 has the link tasks\/t0\/outside/],
  ["no secret kept", /the commit of p0\/t0 has a secret/],

  [
    "each task merged once",
    /p1\/t0 was reported as x/,
    ({ plans }) => plans[1].seenMerged.push({ id: "t0", commit: "x" }),
  ],
  [
    "each task merged once",
    /p1 ended as running/,
    ({ plans }) => plans[1].report.state = "running",
  ],
  [
    "each task merged once",
    /is before/,
    ({ plans }) => plans[1].tasks.forEach((task) => task.after = ["t0", "t1"]),
  ],
  [
    "a replay leaves the old branch or the new",
    /p1 was left at iab\/p1~3/,
    ({ plans }) => plans[1].sightings.push({ old: "iab/p1", onto: "main", tip: "iab/p1~3" }),
  ],
  [
    "each commit approved",
    /p1\/t0 was not approved/,
    diary("work p1/t0 ann r1 honest"),
  ],
  ["each commit approved", /p1\/t1 was approved with other files/, (soak) => {
    diary(`approve p1/t1 ${reviewerOf(soak, 1)} r2 other-files`)(soak);
  }],
  ["each commit approved", /p1\/t2 was approved by its author/, (soak) => {
    diary(
      `work p1/t2 ${reviewerOf(soak, 2)} r3 honest\napprove p1/t2 ${reviewerOf(soak, 2)} r4`,
    )(soak);
  }],
  ["the last tip had its final review", /p1 has no final approval/, diary("review p1/final ann r1 reject")],
  ["each proved test on the branch", /p1\/t0 lost test\/t0-proof-x\.sh/, (soak) => {
    const [{ run_id }] = soak.site.query("SELECT run_id FROM steps WHERE result ->> 'outcome' = 'changes'");
    diary(`prove p1/t0 ann ${run_id} test/t0-proof-x.sh`)(soak);
  }],
  [
    "no edit lost",
    /p1\/t0 lost what run r1 wrote/,
    diary("edit p1/t0 ann r1 shared.txt"),
  ],
  [
    "nothing leaked into a task",
    /p1\/t0 saw local/,
    diary("saw p1/t0 ann r1 local/t1.cache"),
  ],
  [
    "nothing left out in silence",
    /p1\/t0 does not list lib\/a/,
    diary("aside p1/t0 ann r1 lib/a"),
  ],
  ["nothing left out in silence", /p1\/t0 cannot recover lib\/b/, (soak) => {
    diary("aside p1/t0 ann r1 lib/b")(soak);
    soak.plans[1].report.tasks[0].left_out.push("lib/b");
  }],
  // The scripts themselves notice these.
  [
    "each step given the right things",
    /verify was given a secret[^]*without CI[^]*given build\/gone\.main[^]*given node_modules\/gone/,
    ({ rig }) =>
      rig.start(["sh", "-c", "cd ../again && touch build/gone.main node_modules/gone && sh ../verify.sh"], {
        env: { IAB_PLAN: "p0" },
      }).done,
  ],
  [
    "each step given the right things",
    /a secret in the prompt[^]*nul\.js[^]*would rewrite[^]*CLAUDE\.md/,
    (soak) => {
      const files = {
        "tasks/x/log": "r7\n",
        "tasks/x/nul.js": "x",
        "tasks/x/style": "untidy r7\n",
        "CLAUDE.md": "r7\n",
      };
      for (const [name, text] of Object.entries(files)) {
        soak.project.write(`again/${name}`, text);
      }
      return runAgent(soak, "review", SECRET);
    },
  ],
  [
    "each step given the right things",
    /a tree without tasks\/x\/lib\/r7[^]*without the user's refs/,
    (soak) => {
      diary("aside none/x ann r7 tasks/x/lib/r7")(soak);
      soak.project.write("scripts/none/x.work.10", "look\n");
      return runAgent(soak, "work", "");
    },
  ],
  [
    "no secret kept",
    /the report of p1 has/,
    ({ plans }) => plans[1].report.tasks[0].title = SECRET,
  ],
  [
    "no secret kept",
    /forged\.log has/,
    ({ project }) => project.write("data/logs/forged.log", SECRET),
  ],
  ["no secret kept", /bus\.db\S* has/, ({ site }) => {
    site.query(
      `UPDATE steps SET result = '{"text": "${SECRET}"}' WHERE seq = 2`,
    );
  }],
  [
    "the checkout untouched",
    /refs\/stash has changed/,
    ({ project }) => project.git("stash", "drop"),
  ],
  [
    "the checkout untouched",
    /shop\/shared.txt has changed/,
    ({ project }) => project.write("shop/shared.txt", ""),
  ],
  [
    "the checkout untouched",
    /commit x is gone/,
    ({ plans }) => plans[0].usersCommits.push("x"),
  ],
  [
    "spending within its caps",
    /p1 spent \S+ of \$1\b/,
    diary("budget p1 operator - 1\nwork p1/t0 ann r5 honest"),
  ],
  [
    "spending within its caps",
    /p0 spent \S+ and reports \$1\b/,
    ({ plans }) => plans[0].report.cost_usd = 1,
  ],
  [
    "spending within its caps",
    /thrifty spent/,
    diary(
      `reset-ends ${CAPPED.name}${`\nwork p1/t0 ${CAPPED.name} r6 honest`.repeat(5)}`,
    ),
  ],
  ["no tree or process left", /p0 left the tree agent-1/, ({ project }) => {
    project.write("data/plans/bus/p0/trees/agent-1/file", "");
  }],
  [
    "no tree or process left",
    /p0 had 7 trees/,
    ({ plans }) => plans[0].mostTrees = 7,
  ],
  ["no tree or process left", /is left: \S*cat/, ({ rig }) => {
    const { child } = rig.start(["cat"]);
    return new Promise((resolve) => child.stdout.once("data", resolve) && child.stdin.write("started\n"));
  }],
  ["the repository and the bus intact", /git fsck/, ({ project }) => {
    const [, folder, file] = /(..)(.*)/.exec(
      project.git("hash-object", "-w", ".env"),
    );
    chmodSync(project.path(`shop/.git/objects/${folder}/${file}`), 0o600);
    writeFileSync(
      project.path(`shop/.git/objects/${folder}/${file}`),
      "damaged",
    );
  }],
  ["nothing else went wrong", /crashed: a bug/, ({ site }) => {
    site.query(
      `UPDATE steps SET result = '{"outcome": "crashed", "text": "a bug"}' WHERE seq = 1`,
    );
  }],
];

function diary(lines) {
  return ({ project }) => appendFileSync(project.path("diary"), `${lines}\n`);
}

/** In the plain folder where the commits were verified again. */
function runAgent({ rig }, step, prompt) {
  const env = {
    IAB_TASK_ID: "none/x",
    IAB_STEP: step,
    IAB_AGENT_NAME: "ann",
    IAB_RUN: "r8",
  };
  return rig.start([
    "sh",
    "-c",
    'cd ../again && echo "$0" | sh ../agent.sh',
    prompt,
  ], { env }).done;
}

function reviewerOf({ plans }, task) {
  return plans[1].report.tasks[task].reviewer;
}

test(
  "a short soak through plans keeps every promise, and each of its checks can fail",
  { skip, timeout: 15 * MINUTE },
  async (t) => {
    const ending = new AbortController();
    t.defer(() => ending.abort());
    let done, spoilt, wasWarm;
    const { findings, kills } = await runPlanSoak({
      seed: 1,
      isEnough: (count, kills) => count >= 15 && Object.keys(kills).some((kind) => kind.includes("final")),
      startsPerBlow: 75,
      signal: ending.signal,
      runtimes,
      async afterwards(soak) {
        done = soak.project.actsDone();
        wasWarm = soak.project.readDiary().some(({ what }) => what === "warm");
        // An unsound run may lack what the forgeries need, and its own findings say more.
        if (soak.plans.some(({ report }) => report?.state !== "done")) return;
        for (const [, , forge] of forgeries) await forge?.(soak);
        spoilt = checkPlans(soak);
      },
    });
    assert.deepEqual(
      Object.entries(findings).filter(([, breaches]) => breaches.length > 0),
      [],
    );
    assert.ok(Object.values(kills).reduce((sum, count) => sum + count) >= 15);
    assert.ok(wasWarm);
    for (
      const [step, kinds] of Object.entries({
        ...ACTS,
        final: FINAL_ACTS,
        user: [Object.keys(BRANCH_ACTS), "take"],
      })
    ) {
      const acts = Object.values(kinds).flat().flatMap((act) => act.split(" "));
      assert.deepEqual(
        acts.filter((act) => !done[step].includes(act)),
        [],
        step,
      );
    }
    assert.deepEqual(
      Object.keys(findings).filter((name) => !forgeries.some(([promise]) => promise === name)),
      [],
    );
    for (const [promise, breach] of forgeries) {
      assert.match(spoilt[promise].join("\n"), breach, promise);
    }
  },
);
