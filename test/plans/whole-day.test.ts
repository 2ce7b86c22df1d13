// One plan all the way to its pull request, in a project with hooks and signed commits.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { markCommitMessage } from "../../lib/plans/prompts/final-message.ts";
import { addForge, needsForge } from "./forge-rig.ts";
import { planRig, test } from "./rig.ts";

const HOOKS = {
  "commit-msg": `head -1 "$1" | grep -Eq '^(feat|fix|docs): ' || { echo "not conventional"; exit 1; }`,
  "pre-commit": "git diff --cached --check",
};
const VERIFY = "! grep -r broken parts";
const WORK = `mkdir -p parts; case $task in
  one) echo broken > parts/one ;;
  two) echo two > parts/two ;;
  three) echo three >> notes ;;
  two.replay-*) echo revised >> parts/two ;;
  three.replay-*) printf 'first\\nmain\\nthree\\n' > notes ;;
  revision-1) grep -o 'Name it better\\|lint is red' "$RIG/prompt-work-$task" > parts/feedback ;;
esac
echo "${markCommitMessage("feat: add $task")} Let me know if you would like anything else!"`;

test("a plan is taken over, revised, updated, opened and revised from its request", needsForge, async (t) => {
  const rig = planRig(t, { work: WORK, files: { notes: "first\n", "parts/zero": "" } });
  const forge = await addForge(t, rig);
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", rig.path("key")]);
  writeFileSync(rig.path("signers"), `me@example.org ${rig.lines("key.pub")[0]}\n`);
  const settings = {
    "user.name": "Me",
    "user.email": "me@example.org",
    "commit.gpgsign": "true",
    "gpg.format": "ssh",
    "user.signingkey": rig.path("key"),
    "gpg.ssh.allowedSignersFile": rig.path("signers"),
  };
  for (const setting of Object.entries(settings)) rig.git("config", ...setting);
  for (const [name, script] of Object.entries(HOOKS)) {
    rig.write(`.git/hooks/${name}`, `#!/bin/sh\n${script}\n`);
    chmodSync(join(rig.dir, ".git/hooks", name), 0o755);
  }
  const commit = (branch, path, text) => {
    rig.git("switch", "-q", branch);
    rig.write(path, text);
    rig.git("add", path);
    rig.git("commit", "-q", "-S", "-m", `docs: write ${path}`);
    rig.git("switch", "-q", "main");
  };

  rig.plan({ verify: VERIFY, rounds: 1 }, "one", "two", "three");
  assert.equal((await rig.runPlan()).byId.one.status, "needs_you");
  const { path } = await rig.json("take", "p/one", "--json");
  writeFileSync(join(path, "parts/one"), "by hand\n");
  await rig.ok("approve", "p/one", "--message", "Mended");
  assert.match((await rig.runPlan()).byId.one.needs.text, /--message[^]*not conventional/);
  await rig.ok("approve", "p/one", "--message", "fix: mend one by hand");
  await rig.finish();

  commit("iab/p", "mine", "mine\n");
  await rig.ok("plan", "revise", "p", "Say more", "--task", "two");
  commit("main", "notes", "first\nmain\n");
  rig.git("push", "-q");
  assert.match(await rig.ok("plan", "update", "p"), / plan pr p\s*$/);
  await rig.ok("plan", "pr", "p");
  forge.threads.push({
    path: "notes",
    line: 3,
    comments: [{ author: "maintainer", body: "Name it better" }],
  });
  forge.checks.push({ name: "lint", failed: true, log: "lint is red\n" });
  await rig.ok("plan", "revise", "p", "--from-pr");
  await rig.ok("plan", "pr", "p");

  assert.deepEqual([forge.requests.length, forge.requests[0].draft], [1, false]);
  assert.equal(forge.git("o/shop", "rev-parse", "iab/p"), rig.git("rev-parse", "iab/p"));
  assert.deepEqual(rig.git("log", "--reverse", "--format=%G? %s", "main..iab/p").split("\n"), [
    "G fix: mend one by hand",
    "G feat: add two.replay-1",
    "G feat: add three",
    "G docs: write mine",
    "G feat: add revision-1",
  ]);
  const files = ["parts/one", "parts/two", "notes", "parts/feedback"].map((path) =>
    rig.git("show", `iab/p:${path}`)
  );
  assert.deepEqual(files, ["by hand", "two\nrevised", "first\nmain\nthree", "Name it better\nlint is red"]);
  assert.doesNotMatch(rig.git("log", "iab/p"), /Let me know/);
  // Each commit is made again with git itself, under the hooks, and tested.
  for (const id of rig.git("rev-list", "--reverse", "main..iab/p").split("\n")) {
    const script = `git cherry-pick -n ${id} && git commit -q -C ${id} && ${VERIFY}`;
    execFileSync("sh", ["-c", script], { cwd: rig.dir, env: rig.env });
  }
});
