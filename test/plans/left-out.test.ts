// No file that an agent wrote disappears without a word.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { has } from "../bus/shorthand.ts";
import { alone, APPROVE, planRig, test, VERIFY } from "./rig.ts";

test("an ignored file is named to the reviewer, the next round and the user, who can get it back", async (t) => {
  const rig = planRig(t, {
    files: { ".gitignore": "lib/\ndist/\n" },
    work: `if [ $round = 1 ]; then mkdir -p web/lib; sh "$RIG/verify"; echo app > web/$task.js
        echo "$task" > web/lib/$task.js; echo "by hand" > dist/$task.js
      else git add -f web/lib/$task.js; fi`,
    review: `if [ $task$round = forced1 ]; then echo "VERDICT: changes"; else ${APPROVE}; fi`,
    verify: "mkdir -p dist; date > dist/bundle.js",
  });
  rig.plan({ verify: VERIFY }, alone("plain"), alone("forced"));
  const { byId: { plain, forced }, text } = await rig.finish();
  has(plain, { files: ["web/plain.js"], left_out: ["dist/plain.js", "web/lib/plain.js"] });
  has(forced, { files: ["web/forced.js", "web/lib/forced.js"], left_out: ["dist/forced.js"] });
  assert.match(rig.prompt("review", "plain"), /web\/lib\/plain\.js \(ignored by git\)/);
  assert.match(rig.prompt("work", "forced"), /web\/lib\/forced\.js \(ignored by git\)/);
  assert.match(text, /web\/lib\/plain\.js \(ignored by git\)/);
  assert.ok(text.includes(plain.recover), text);
  execSync(plain.recover);
  assert.equal(readFileSync(join(rig.dir, "web/lib/plain.js"), "utf8"), "plain\n");
  await rig.ok("plan", "clean", "p");
  assert.equal((await rig.show()).byId.plain.recover, null);
});

test("a file that setup makes too is committed if the agent staged it, and named if not", async (t) => {
  const rig = planRig(t, {
    work: `touch $task.txt; case $task in untouched) ;; *) echo mine > lock.json;; esac
      [ $task != staged ] || git add lock.json`,
  });
  rig.plan(
    { setup: "[ -e lock.json ] || echo made > lock.json", review: "off" },
    "untouched",
    "written",
    "staged",
  );
  const { tasks } = await rig.finish();
  assert.deepEqual(tasks.map(({ files, left_out }) => [files, left_out]), [
    [["untouched.txt"], []],
    [["written.txt"], ["lock.json"]],
    [["lock.json", "staged.txt"], []],
  ]);
  assert.equal(rig.git("show", "iab/p:lock.json"), "mine");
});

test("a stash is applied if its agent was cut off, and is otherwise named, as a side branch is", async (t) => {
  const rig = planRig(t, {
    work: `git config user.name A; git config user.email a@b
      if once $task; then echo "$task" >> README.md; echo new > $task.txt; case $task in
        cut) git stash -u; exit 1;;
        away) git stash -u; git checkout main; exit 1;;
        elsewhere) git stash -u; git checkout -b mine main; git stash pop; git checkout main README.md; git add .; git commit -m x;;
        amended) git commit --amend -m x; git switch --detach; echo mine > elsewhere.txt; git checkout README.md;;
        stashed) git stash -u; touch done1;;
        branched) git checkout -b side; git add .; git commit -m x; git checkout -; touch done2;;
        detached) git checkout --detach; git add .; git commit -m x; git checkout -; touch done3;;
      esac; fi`,
  });
  rig.plan({ review: "off" }, "cut", "away", "elsewhere", "amended", "stashed", "branched", "detached");
  const { tasks, byId } = await rig.finish();
  assert.deepEqual(tasks.map(({ files }) => files.join()), [
    "README.md,cut.txt",
    "README.md,away.txt",
    "elsewhere.txt",
    "amended.txt,elsewhere.txt",
    "done1",
    "done2",
    "done3",
  ]);
  for (const id of ["stashed", "branched", "detached"]) {
    assert.deepEqual(byId[id].left_out, ["README.md", `${id}.txt`]);
  }
  execSync(byId.stashed.recover.replace("-RPi", "-RP"));
  assert.equal(readFileSync(join(rig.dir, "README.md"), "utf8"), "shop\ncut\naway\nstashed\n");
});

test("the checkout's path in a plan is given to the agent as its tree's", async (t) => {
  const rig = planRig(t, {
    work:
      `sed -n 's/^Write \\(\\/[^ ]*\\) .*/\\1/p' "$RIG/prompt-work-x" | while read -r path; do echo x > "$path"; done`,
  });
  execSync("ln -s shop link", { cwd: rig.root });
  rig.plan({}, [
    "x",
    `Write ${rig.dir}/one.txt but not ${rig.dir}-old.`,
    `Write ${rig.root}/link/two.txt too.`,
  ]);
  assert.deepEqual((await rig.finish()).byId.x.files, ["one.txt", "two.txt"]);
  assert.ok(rig.prompt("work", "x").includes(`not ${rig.dir}-old.`));
  assert.equal(rig.git("status", "--short"), "?? p.md");
});

test("deleting an example's manifest does not commit a lock file that setup always rewrites", async (t) => {
  const files = { "package-lock.json": "{}\n", "examples/old/package.json": "{}\n" };
  const rig = planRig(t, { files, work: "rm -r examples" });
  rig.plan({ setup: "echo >> package-lock.json", verify: "true", review: "off" }, "x");
  assert.deepEqual((await rig.finish()).byId.x.files, ["examples/old/package.json"]);
});
