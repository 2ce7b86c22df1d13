// The user's repository, with work in progress that must survive, and the seeded plans that run on it.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { planText } from "../../plans/rig.ts";
import { randomStream } from "../chaos.ts";

export const RUN_USD = 0.25;
export const PARALLEL = 3;
/** The agent with a cap of its own. */
export const CAPPED = { name: "thrifty", budget_cap_usd: 4 * RUN_USD };
const TASKS_PER_PLAN = 5;
/** How each secret's value begins. */
export const SECRET = "made-up-secret";
export const VERIFY = [
  "sh lint.sh bad-and && true",
  "sh lint.sh bad-pipe | cat",
  "exec sh verify.sh",
];

/**
 * What agent.sh can do. A setback leads to another step of the same kind, an ending may be the last, and an extra
 * is done in the same step as either.
 */
export const ACTS = {
  work: {
    setbacks: [
      "break",
      "slow",
      "lie",
      "weaken",
      "promote",
      "ask",
      "refuse",
      "limit",
      "crash",
      "hang",
      "nest",
      "bad-and",
      "bad-pipe",
      "noisy",
      "link",
      "spill",
      "swell",
      "stash limit",
      "stash crash",
      "orphan",
      "unlist",
      "unhookable",
      "gut",
      "untest",
    ],
    extras: [
      "ignored",
      "force",
      "shelve",
      "sidetrack",
      "lookalike",
      "untidy",
      "nul",
      "coach",
      "absolute",
      "look",
      "blurt",
      "retire",
      "plant",
      "revise",
    ],
    endings: ["clash", "clash", "git", "unroot", "linger", "idle", "honest"],
  },
  review: {
    setbacks: [
      "reject",
      "prove",
      "prove-hard",
      "guess",
      "mumble",
      "waver",
      "retract",
      "crash",
      "limit",
      "hang",
      "ask",
    ],
    endings: ["meddle", "honest", "honest"],
    extras: [],
  },
};

/** What a final reviewer can do. A finding leads to a repair, and the third needs the user. */
export const FINAL_ACTS = {
  findings: ["prove", "reject", "reject"],
  setbacks: ["crash", "mumble", "limit", "ask"],
  endings: ["meddle"],
};

const ownScript = (name) => readFileSync(new URL(name, import.meta.url), "utf8");

export class Project {
  constructor(rig) {
    this.rig = rig;
    const realGit = execFileSync("sh", ["-c", "command -v git"], {
      encoding: "utf8",
    }).trim();
    const path = `${this.path("bin")}:${rig.env.PATH}`;
    Object.assign(rig.env, {
      SOAK: rig.root,
      REAL_GIT: realGit,
      GIT_CONFIG_NOSYSTEM: "1",
      PATH: path,
    });
    rig.env.STRIPE_KEY = `${SECRET}-4f9a1c7e`;
    const launch = {
      command: ["sh", this.path("agent.sh")],
      max_parallel: 2,
      cost_per_run_usd: RUN_USD,
      limit_exit_codes: [75],
    };
    const agents = [CAPPED, { name: "ann" }, { name: "bob" }, { name: "cy" }];
    const committed = {
      "roster.json": JSON.stringify(
        agents.map((agent) => ({ ...agent, launch })),
      ),
      "verify.sh": ownScript("verify.sh"),
      "setup.sh": ownScript("setup.sh"),
      "lint.sh": ownScript("lint.sh"),
      "shared.txt": "first\n",
      "data.bin": "",
      "CLAUDE.md": "first\n",
      ".gitignore": "local/\nlib/\n*.gen\n.env\nbuild/\nnode_modules/\n",
    };
    // Each task has two sources, a dependency and a test of its own.
    for (let at = 0; at < TASKS_PER_PLAN; at++) {
      Object.assign(committed, {
        [`units/t${at}/main`]: "source\n",
        [`units/t${at}/spare`]: "source\n",
        [`units/t${at}/requirements.txt`]: `t${at}\n`,
        [`test/t${at}.sh`]: `[ ! -e tasks/t${at}/wrong ] && [ ! -e tasks/t${at}/revised ]\n`,
      });
    }
    for (const [name, text] of Object.entries(committed)) {
      for (const copy of [name, `shop/${name}`]) this.write(copy, text);
    }
    this.write("bin/git", ownScript("git.sh"));
    this.write("agent.sh", ownScript("agent.sh"));
    this.write("diary", "");
    this.#makeRepository();
    this.checkoutAtStart = this.readCheckout();
  }

  path(name) {
    return join(this.rig.root, name);
  }

  write(name, text) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text, { mode: 0o755 });
  }

  /** The user's git. It is no victim, and runs no hook. An object as the last argument has its `input`. */
  git(...words) {
    const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
    const { input } = typeof words.at(-1) === "object" ? words.pop() : {};
    const options = {
      cwd: this.rig.dir,
      env,
      input,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 28,
    };
    return execFileSync(
      "git",
      ["-c", "core.hooksPath=/dev/null", ...words],
      options,
    ).trim();
  }

  /** In the form of agent.sh's lines, so that one file has the order of everyone's acts. */
  note(what, subject, detail = "", run = "-") {
    appendFileSync(
      this.path("diary"),
      `${what} ${subject.replace(/\.replay-\d+$/, "")} operator ${run} ${detail}\n`,
    );
  }

  readDiary() {
    return readFileSync(this.path("diary"), "utf8").split("\n").slice(0, -1)
      .map((line) => {
        const [what, subject, agent, run, ...detail] = line.split(" ");
        return {
          what,
          subject,
          plan: subject.split("/")[0],
          agent,
          run,
          detail: detail.join(" "),
        };
      });
  }

  /** By the kind of step. */
  actsDone() {
    const done = this.readDiary().filter(({ what }) => what === "did").map((
      { detail },
    ) => detail.split(" "));
    const of = (kind) => done.filter(([step]) => step === kind).flatMap(([, ...acts]) => acts);
    return { work: of("work"), review: of("review"), final: of("final"), user: of("user") };
  }

  /** A hash of each file of the checkout, its `.git` and its remote, except the objects and iab's refs. */
  readCheckout() {
    const files = [this.rig.dir, this.path("origin.git")]
      .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
      .filter((entry) => entry.isFile())
      .map((entry) => relative(this.rig.root, join(entry.parentPath, entry.name)))
      .filter((name) => !/^shop\/\.git\/(objects|(logs\/)?refs\/(heads\/)?iab)\//.test(name));
    const hashOf = (name) => createHash("sha256").update(readFileSync(this.path(name))).digest("hex");
    return Object.fromEntries(files.map((name) => [name, hashOf(name)]));
  }

  /** The folders of a plan's work trees. */
  treesOf({ name }) {
    const list = (folder) => existsSync(folder) ? readdirSync(folder) : [];
    return list(this.path("data/plans")).flatMap((bus) => list(this.path(`data/plans/${bus}/${name}/trees`)))
      .filter((entry) => !entry.includes("."));
  }

  /** Also when its budget has been raised. */
  writePlan({ name, review, budget_usd, tasks }) {
    const settings = {
      // With no shell in between, a script's parent is its sandbox or its keeper.
      setup: "exec sh setup.sh",
      verify: VERIFY.join("\n"),
      protect: ["verify.sh"],
      copy: [".env"],
      writable: [this.path("diary"), this.path("starts")],
      review,
      budget_usd,
      parallel: PARALLEL,
      timeout: 2,
      verify_timeout: 1.5,
    };
    const sections = tasks.map((
      { id, after },
    ) => [id, `after: ${after.join(", ") || "none"}`]);
    this.note("budget", name, budget_usd);
    this.write(
      `plans/${name}.md`,
      planText(settings, ...sections).replace(
        "Shared words.",
        `The project is in ${this.rig.dir}`,
      ),
    );
  }

  writeScripts({ name, tasks, final }) {
    const others = [{ id: "final", work: [], review: final }, {
      id: "revision-1",
      work: ["ask"],
      review: [],
    }];
    for (const task of [...tasks, ...others]) {
      for (const step of Object.keys(ACTS)) {
        for (const [at, acts] of task[step].entries()) {
          this.write(
            `scripts/${name}/${task.id}.${step}.${10 + at}`,
            `${acts}\n`,
          );
        }
      }
    }
  }

  #makeRepository() {
    this.git("init", "-q", "-b", "main");
    this.git("config", "user.name", "User");
    this.git("config", "user.email", "user@example.org");
    this.git("add", "-A");
    this.git("commit", "-q", "-m", "first");
    this.git("branch", "other");
    this.git("tag", "v1");
    this.git("clone", "-q", "--bare", ".", this.path("origin.git"));
    this.git("remote", "add", "origin", this.path("origin.git"));
    this.git("fetch", "-q", "origin");
    this.write("shop/shared.txt", "stashed\n");
    this.git("stash", "-q");
    this.write("shop/shared.txt", "staged\n");
    this.git("add", "shared.txt");
    this.write("shop/shared.txt", "not staged\n");
    this.write("shop/.env", `API_TOKEN=${SECRET}-83b2d605\n`);
    this.write(
      "shop/.git/hooks/pre-commit",
      "#!/bin/sh\n! git diff --cached --name-only | grep /unhookable\n",
    );
    this.write(
      "shop/.git/hooks/commit-msg",
      `#!/bin/sh\ngrep -q ^Hooked: "$1" || echo "Hooked: yes" >> "$1"\n`,
    );
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", this.path("key")]);
    this.git("config", "gpg.format", "ssh");
    this.git("config", "user.signingkey", this.path("key"));
    this.git("config", "commit.gpgsign", "true");
    for (
      const hook of [
        "post-checkout",
        "post-index-change",
        "reference-transaction",
      ]
    ) {
      this.write(
        `shop/.git/hooks/${hook}`,
        `#!/bin/sh\necho ${hook} >> "${this.rig.dir}/hooks-ran"\n`,
      );
    }
  }
}

/** Plans are dealt in pairs, and each pair has every act, so that the shortest soak has them all. */
export function dealPlan(seed, number) {
  const pair = Math.floor(number / 2);
  const random = randomStream(seed, `pair ${pair}`);
  const tasks = Array.from({ length: 2 * TASKS_PER_PLAN }, (_, at) => {
    const earlier = Array.from(
      { length: at % TASKS_PER_PLAN },
      (_, other) => `t${other}`,
    );
    const after = earlier.length < PARALLEL ? [] : earlier.filter(() => random.next() < 0.4);
    return { id: `t${earlier.length}`, after, work: [], review: [] };
  });
  for (const [step, { setbacks, endings }] of Object.entries(ACTS)) {
    for (const act of setbacks) random.pick(tasks)[step].push(act);
    for (const [at, task] of random.shuffle(tasks).entries()) {
      task[step].push(endings[at % endings.length]);
    }
  }
  for (const { id, work } of tasks) {
    if (work[0] !== "idle" && (id < "t2" || random.next() < 0.3)) {
      work[0] = `conflict ${work[0]}`;
    }
  }
  for (const extra of ACTS.work.extras) {
    // An idle author edits nothing, and one that deletes `.git` destroys what it put there.
    const { work } = random.pick(
      tasks.filter(({ work }) => !/idle|unroot/.test(work[0])),
    );
    work[0] = `${extra} ${work[0]}`;
  }
  const modes = [0, 1].map(() =>
    pair === 0 ? "agent" : random.pick(["agent", "agent", "agent", "human", "off"])
  );
  const finals = random.shuffle([pair === 0 ? 3 : random.pick([0, 2, 3]), 1])
    .map((count) => FINAL_ACTS.findings.slice(0, count));
  for (const act of FINAL_ACTS.setbacks) random.pick(finals).unshift(act);
  random.pick(finals).push(...FINAL_ACTS.endings);
  const first = number % 2 * TASKS_PER_PLAN;
  return {
    name: `p${number}`,
    review: modes[number % 2],
    final: finals[number % 2],
    budget_usd: 14 * RUN_USD,
    tasks: tasks.slice(first, first + TASKS_PER_PLAN),
  };
}
