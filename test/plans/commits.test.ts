// The commits on a plan's branch: their messages, the user's hooks and the user's signature.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { markCommitMessage, readCommitMessage } from "../../lib/plans/prompts/final-message.ts";
import { findSandbox } from "../../lib/runner/sandbox.ts";
import { has } from "../bus/shorthand.ts";
import { alone, planRig, planText, test, VERIFY, WRITE } from "./rig.ts";

const says = (message) =>
  `cat <<END\nDone!\n${markCommitMessage(message)}\nLet me know if you need more!\nEND`;
const messageAt = (rig, ref = "iab/p") => rig.git("log", "-1", "--format=%B", ref);
const lacks = (program) => !!spawnSync(program, ["--help"]).error && `${program} is not installed`;
const QUICK = { review: "off", evidence: "off" };

function hook(rig, path, script) {
  rig.write(path, `#!/bin/sh\n${script}\n`);
  chmodSync(join(rig.dir, path), 0o755);
}

function commitAll(rig, message = "chore: add hooks") {
  rig.git("add", "-A");
  rig.git("commit", "-m", message);
}

/** The plan does not start, and this is what it says. */
async function refusedStart(rig) {
  const { code, stdout } = await rig.run("plan", "run", "p.md");
  assert.notEqual(code, 0);
  assert.deepEqual(rig.lines("steps"), []);
  return stdout;
}

test("only the last closed pair of tags holds the commit message", () => {
  const [old, latest] = [markCommitMessage("Old"), markCommitMessage("```text\nNew\n```")];
  assert.equal(readCommitMessage(`${old} I use <commit-message> tags: ${latest} Bye`).trim(), "New");
  assert.equal(readCommitMessage("<commit-message>\nCut off, and then chat"), undefined);
});

test("the log gets the marked message or the title, and no chat, secret or forged trailer", async (t) => {
  const forged = "Signed-off-by: Boss <b@example.org>\n  iab-reviewer : boss\nCo-authored-by: X\n---";
  const rig = planRig(t, {
    env: { SHOP_TOKEN: "made-up-7c1f09b2e4" },
    work: `${WRITE}; if [ $task = x ]; then\n${
      says(`feat: add x\nIt needs made-up-7c1f09b2e4.\n\n${forged}\nBREAKING CHANGE: no y`)
    }\nfi`,
  });
  rig.git("commit", "--allow-empty", "-m", "fix(cart): round prices");
  rig.plan(QUICK, "x", "y");
  await rig.finish();
  assert.match(rig.prompt("work", "x"), /<commit-message>[^]*```data\nfix\(cart\): round prices\nfirst\n```/);
  assert.equal(
    messageAt(rig, "iab/p^"),
    "feat: add x\n\nIt needs ***.\n\nBREAKING CHANGE: no y\n\nIab-Task: p/x\nIab-Author: a",
  );
  assert.equal(messageAt(rig), "Do y\n\nIab-Task: p/y\nIab-Author: a");
});

test("an agent's message closes no issue but the one that the plan was drafted from", async (t) => {
  const given = "fix: #3 crash\n\nCloses #12.\nCloses #12, #13\nfixed issue a/b#4, and prefixes #5\n" +
    "Resolves https://example.org/a/b/issues/6";
  const rig = planRig(t, { work: `${WRITE}; ${says(given)}` });
  const heading = "This plan was drafted from the issue https://example.org/a/b/issues/12";
  rig.write("p.md", planText(QUICK, "x").replace("Shared words.", heading));
  await rig.finish();
  assert.equal(
    messageAt(rig).split("\n\nIab-")[0],
    "fix: see #3 crash\n\nCloses #12.\nRefs #12, #13\nRefs issue a/b#4, and prefixes #5\n" +
      "Refs https://example.org/a/b/issues/6",
  );
});

test("a commit-msg hook's refusal goes to the author before any review, and its edit is kept", async (t) => {
  const rig = planRig(t, {
    work: `${WRITE}; if [ $round = 1 ]; then echo Done; else\n${says("feat: add x")}\nfi`,
  });
  hook(
    rig,
    ".git/hooks/commit-msg",
    `grep -q '^feat: ' "$1" || { echo "no type"; exit 1; }
    ! grep '.\\{73\\}' "$1" && echo "Change-Id: I$(grep -c ^Iab-Reviewer "$1")" >> "$1"`,
  );
  const verify = `${VERIFY} ${"--a-long-flag ".repeat(12)}--last`;
  rig.plan({ verify, agents: "a" }, "x");
  await rig.finish();
  assert.deepEqual(rig.lines("steps"), ["work x a 1", "work x a 2", "review x b 2"]);
  assert.deepEqual(rig.lines("verified"), ["base", "x"], "a new message needs no new test");
  assert.match(rig.prompt("work", "x"), /commit-msg hook refused the message "Do x":\nno type/);
  assert.match(messageAt(rig), /^feat: add x\n\nIab-Task: p\/x\n[^]*\nChange-Id: I1$/);
  assert.equal(rig.git("log", "-1", "--format=%(trailers:key=Iab-Verify,valueonly,unfold)", "iab/p"), verify);
});

test("a task cannot change the hooks that judge it, nor their rules", async (t) => {
  const rig = planRig(t, {
    files: { ".husky/_/.gitignore": "*\n", ".lintstagedrc": "TODO\n" },
    work: `echo true > .husky/pre-commit; echo NOTHING > .lintstagedrc
      if [ $round = 1 ]; then echo TODO; else echo done; fi > $task.txt`,
  });
  hook(rig, ".husky/_/pre-commit", 'sh -e "$(dirname "$0")/../pre-commit"');
  rig.write(
    ".husky/pre-commit",
    `cd "$(dirname "$0")/.."; ! git diff --cached -- '*.txt' | deps/bin -f .lintstagedrc`,
  );
  rig.write(".gitignore", "deps\n");
  commitAll(rig);
  rig.git("config", "core.hooksPath", ".husky/_");
  const setup = 'mkdir -p deps && ln -sf "$(command -v grep)" deps/bin';
  rig.plan({ ...QUICK, setup, verify: "test ! -e .husky/_" }, "x", "y");
  const { byId } = await rig.finish();
  assert.deepEqual([byId.x.rounds, byId.y.rounds], [2, 2]);
  assert.match(rig.prompt("work", "y"), /pre-commit hook refused the change:\n\+TODO/);
  assert.equal(rig.git("show", "iab/p:.husky/pre-commit", "iab/p:.lintstagedrc"), "true\nNOTHING");
});

for (const [how, ending] of [["stages it", "git add -A"], ["fails", "exit 1"]]) {
  test(`what a pre-commit hook reformats is tested, reviewed and committed, if it then ${how}`, async (t) => {
    const rig = planRig(t, { verify: 'if [ -e x.txt ]; then mark tested "$(cat x.txt)"; fi' });
    hook(
      rig,
      ".git/hooks/pre-commit",
      `for file in $(git diff --cached --name-only); do
        if grep -q by $file; then echo "X BY A" > $file; ${ending}; fi
      done`,
    );
    rig.plan({ verify: VERIFY }, "x");
    has((await rig.finish()).byId.x, { rounds: 1, files: ["x.txt"] });
    assert.equal(rig.lines("tested").at(-1), "X BY A");
    assert.match(rig.prompt("review", "x"), /\+X BY A/);
    assert.equal(rig.git("show", "iab/p:x.txt"), "X BY A");
  });
}

test("the files that land after a merge with a moved tip pass the pre-commit hook too", async (t) => {
  const rig = planRig(t, {
    work: `mark began-$task; gate began-x; gate began-y
      if [ $round = 1 ]; then ${WRITE}; else rm $task.txt; touch $task.md; fi`,
  });
  hook(rig, "hooks/pre-commit", 'test ! -e x.txt || test ! -e y.txt || { echo "not both"; exit 1; }');
  renameSync(join(rig.dir, "hooks"), join(rig.home, "hooks"));
  rig.git("config", "core.hooksPath", "~/hooks");
  rig.plan({ final_review: "off" }, alone("x"), alone("y"));
  const { byId } = await rig.finish();
  assert.deepEqual([byId.x.rounds, byId.y.rounds].sort(), [1, 2]);
  assert.equal(rig.filesOn().filter((path) => path.endsWith(".txt")).length, 1);
});

test("hooks get the sandbox and the variables that verify gets", {
  skip: !findSandbox(process.env).sandbox && "this machine has no sandbox",
}, async (t) => {
  const rig = planRig(t, { env: { SHOP_TOKEN: "made-up-7c1f09b2e4" } });
  const script = `echo "$CI $SHOP_TOKEN $(touch "${rig.dir}/new" || echo confined)" >> "$RIG/hooks"`;
  for (const name of ["pre-commit", "commit-msg"]) hook(rig, `.git/hooks/${name}`, script);
  rig.plan(QUICK, "x");
  await rig.finish();
  assert.deepEqual([...new Set(rig.lines("hooks"))], ["true  confined"]);
});

test("a hook that no task could satisfy is found before any agent is paid", async (t) => {
  const rig = planRig(t, { roster: { plans: { sandbox: "off" } } });
  rig.plan(QUICK, "x");
  rig.git("commit", "--allow-empty", "--signoff", "-m", "Mine");
  const faults = [
    ["commit-msg", "no-such-linter", /no-such-linter.*not found/],
    ["commit-msg", 'grep -q ^Signed-off-by "$1"', /not with iab's trailers/],
    ["pre-commit", "echo broken; exit 1", /pre-commit" fails on the base.*broken/],
  ];
  for (const [name, script, cause] of faults) {
    hook(rig, `.git/hooks/${name}`, script);
    const said = await refusedStart(rig);
    assert.match(said, cause);
    assert.match(said, /"hooks: off"/);
  }
  rig.plan({ ...QUICK, hooks: "off" }, "x");
  await rig.finish();
});

function signWithSsh(rig, passphrase = "") {
  const key = join(rig.home, passphrase ? "locked" : "key");
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", passphrase, "-f", key]);
  writeFileSync(rig.path("signers"), `* ${readFileSync(`${key}.pub`)}`);
  rig.git("config", "gpg.ssh.allowedSignersFile", rig.path("signers"));
  rig.git("config", "commit.gpgsign", "yes");
  rig.git("config", "gpg.format", "ssh");
  rig.git("config", "user.signingkey", key);
  return key;
}

test("a key that is lost on the way holds the plan, which then signs only the branch's commits", {
  skip: lacks("ssh-keygen"),
}, async (t) => {
  const rig = planRig(t, { work: `${WRITE}; mv "$HOME/key" "$RIG/key"` });
  const key = signWithSsh(rig);
  rig.plan({}, "x");
  const held = await rig.runPlan();
  assert.notEqual(held.code, 0);
  assert.match(held.text, /cannot sign unattended/);
  renameSync(rig.path("key"), key);
  await rig.finish();
  assert.deepEqual(rig.lines("steps"), ["work x a 1", "review x b 1"]);
  const signed = rig.git("log", "--all", "--format=%G? %H").split("\n").filter((line) => line[0] !== "N");
  assert.deepEqual(signed, [`G ${rig.git("rev-parse", "iab/p")}`]);
});

test("a key that is locked, missing or hangs is found before any agent is paid", {
  skip: lacks("ssh-keygen"),
}, async (t) => {
  const rig = planRig(t);
  rig.plan(QUICK, "x");
  signWithSsh(rig, "made-up words");
  assert.match(await refusedStart(rig), /^ERROR.*cannot sign unattended.*passphrase.*"sign: off".*\n$/);
  rig.git("config", "user.signingkey", rig.path("no-key"));
  assert.match(await refusedStart(rig), /cannot sign unattended.*no-key/);
  hook(rig, ".git/signer", "sleep 600");
  rig.git("config", "gpg.ssh.program", join(rig.dir, ".git/signer"));
  rig.plan({ ...QUICK, verify_timeout: 1 }, "x");
  assert.match(await refusedStart(rig), /cannot sign unattended \(timed out/);
  rig.plan({ ...QUICK, sign: "off" }, "x");
  await rig.finish();
  assert.equal(rig.git("log", "-1", "--format=%G?", "iab/p"), "N");
});

test("commits are signed with the GPG key of the user's address", { skip: lacks("gpg") }, async (t) => {
  const rig = planRig(t);
  mkdirSync(join(rig.home, ".gnupg"), { mode: 0o700 });
  const options = { env: { PATH: process.env.PATH, HOME: rig.home }, stdio: "ignore" };
  t.defer(() => execFileSync("gpgconf", ["--kill", "all"], options));
  const words = ["--batch", "--passphrase", "", "--quick-generate-key", "Test <test@example.org>", "ed25519"];
  execFileSync("gpg", words, options);
  for (const setting of ["commit.gpgsign true", "user.name Test", "user.email test@example.org"]) {
    rig.git("config", ...setting.split(" "));
  }
  rig.plan(QUICK, "x");
  await rig.finish();
  assert.equal(rig.git("log", "-1", "--format=%G? %GS", "iab/p"), "G Test <test@example.org>");
});

test("a hook that is a link runs as the checkout has it, beside a link that leads nowhere", async (t) => {
  const rig = planRig(t, { work: "echo true > scripts/check; touch $task.txt" });
  hook(rig, "scripts/check", 'git diff --cached --name-only >> "$RIG/staged"');
  mkdirSync(join(rig.dir, "hooks"));
  symlinkSync("../scripts/check", join(rig.dir, "hooks/pre-commit"));
  symlinkSync("../scripts/gone", join(rig.dir, "hooks/pre-push"));
  commitAll(rig);
  rig.git("config", "core.hooksPath", "hooks");
  rig.plan(QUICK, "x");
  await rig.finish();
  assert.deepEqual(rig.lines("staged"), ["scripts/check", "x.txt"]);
});

test("replayed commits are signed, and keep their authors, messages and hooks' trailers", {
  skip: lacks("ssh-keygen"),
}, async (t) => {
  const rig = planRig(t, {
    work: `echo more >> x.txt; ${says("feat: x in $(wc -l < x.txt | xargs) lines\n\nWhy.")}`,
  });
  signWithSsh(rig);
  const addId = 'grep -q ^Change-Id "$1" || echo "Change-Id: I$$" >> "$1"';
  hook(rig, ".git/hooks/commit-msg", `grep -q '^feat: ' "$1" || exit 1; ${addId}`);
  rig.plan(QUICK, "x");
  await rig.finish();
  rig.git("switch", "iab/p");
  rig.write("mine.txt", "mine\n");
  rig.git("add", "mine.txt");
  const mine = ["--author=Zoë <z@example.org>", "--date=@1000000000 +0530", "--cleanup=verbatim"];
  rig.git("commit", ...mine, "-m", "wip  \n\n\n# mine\nSigned-off-by: Zoë");
  rig.git("switch", "main");
  rig.write("moved.txt", "moved\n");
  rig.git("add", "moved.txt");
  rig.git("commit", "-m", "feat: move on");
  const log = () => rig.git("log", "--format=%an %ae %aI%n%B|", "main..iab/p");
  const before = log();
  await rig.ok("plan", "update", "p");
  assert.equal(rig.git("rev-parse", "iab/p~2"), rig.git("rev-parse", "main"));
  assert.equal(log(), before);
  await rig.ok("plan", "revise", "p", "One more line.", "--task", "x");
  assert.equal(log(), before.replace("in 1 lines", "in 2 lines"));
  assert.equal(rig.git("log", "--format=%G?", "main..iab/p"), "G\nG");
});

test("work that passed without hooks has to pass them once they are turned on", async (t) => {
  const rig = planRig(t);
  hook(rig, ".git/hooks/pre-commit", 'git diff --cached --name-only >> "$RIG/staged"');
  rig.plan({ review: "human", hooks: "off" }, "x");
  await rig.runPlan();
  await rig.ok("approve", "p/x");
  rig.plan({ review: "human" }, "x");
  await rig.finish();
  assert.deepEqual(rig.lines("staged"), ["x.txt"]);
});
