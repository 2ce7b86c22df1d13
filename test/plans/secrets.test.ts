// What becomes of the values that iab knows to be secret. Each of them here begins with "made-up".
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { planRig, test, VERIFY, WRITE } from "./rig.ts";

const DOT_ENV =
  "PORT=3000\nDEBUG=true\nSHOP_NAME=corner-shop\nMAIL_PASSWORD=made-up-mail\nSIGNING=made-up-signing-1\n";

/** The bus, the logs and so on, but not the files in which a plan keeps its own commands. */
function storedFilesWithSecrets(rig) {
  return readdirSync(rig.env.IAB_HOME, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !/^recipe-|^iab/.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !path.includes("/trees/") && readFileSync(path, "latin1").includes("made-up"));
}

test("secrets that tests and agents print reach no prompt, log, alert, report or bus", async (t) => {
  const rig = planRig(t, {
    files: { ".gitignore": ".env\n", ".env": DOT_ENV },
    env: { STRIPE_KEY: "made-up-stripe" },
    agents: [["a", { env: { VENDOR: "made-up-vendor-1" } }], "b"],
    roster: { alert: { command: ["sh", "-c", 'cat >> "$RIG/alerts"'] } },
    work: `touch bad; echo "Saw $VENDOR and $STRIPE_KEY."`,
    verify: `test ! -e bad || { cat .env; printf made-up-st; sleep 0.1; echo "ripe $STRIPE_KEY"; exit 1; }`,
  });
  rig.plan({ verify: VERIFY, copy: [".env"], env: ["STRIPE_KEY"], rounds: 2, agents: ["a"] }, "x");
  const report = await rig.runPlan();
  assert.match(
    rig.prompt("work", "x"),
    /PORT=3000\s+DEBUG=true\s.*\s+MAIL_PASSWORD=\*\*\*\s+SIGNING=\*\*\*\s+\*\*\* \*\*\*/,
  );
  assert.ok(rig.lines("alerts").length > 0);
  assert.doesNotMatch(
    [JSON.stringify(report), rig.prompt("work", "x"), ...rig.lines("alerts")].join("\n"),
    /made-up/,
  );
  assert.deepEqual(storedFilesWithSecrets(rig), []);
});

test("a change that holds a secret goes back, but not one with a value that git has already", async (t) => {
  const rig = planRig(t, {
    files: {
      ".gitignore": ".env\n",
      ".env": `${DOT_ENV}BUCKET=corner-shop-files\n`,
      "a.md": "corner-shop-files\n",
    },
    work: `if [ $round = 1 ]; then mv .env .env.example; else grep -v made-up .env > .env.example; fi`,
  });
  rig.plan({ copy: [".env"] }, "x");
  assert.equal((await rig.finish()).byId.x.rounds, 2);
  assert.match(rig.prompt("work", "x"), /MAIL_PASSWORD/);
  assert.match(rig.git("show", "iab/p:.env.example"), /PORT=3000[^]*corner-shop-files/);
  assert.doesNotMatch(rig.git("log", "-p", "iab/p") + rig.prompt("work", "x"), /made-up/);
});

test("a password in a command is in no commit, check or failure of the base", async (t) => {
  const rig = planRig(t, {
    files: { ".gitignore": "roster.json\n" },
    roster: {
      plans: { verify: `DATABASE_URL=postgres://app:made-up-db@localhost/x API_KEY=made-up-api ${VERIFY}` },
    },
    verify: 'echo "$DATABASE_URL $API_KEY"; test -e "$RIG/up"',
    work: WRITE,
  });
  rig.plan({}, "x");
  const shown = [await rig.run("plan", "check", "p.md"), await rig.run("plan", "check", "p.md", "--json")];
  shown.push(await rig.run("plan", "run", "p.md"));
  rig.open("up");
  await rig.finish();
  const texts = shown.map(({ stdout, stderr }) => stdout + stderr);
  for (const text of [...texts, rig.git("log", "-1", "iab/p"), rig.prompt("work", "x")]) {
    assert.match(text, /postgres:\/\/app:\*\*\*@/);
    assert.doesNotMatch(text, /made-up/);
  }
  assert.deepEqual(storedFilesWithSecrets(rig), []);
});

test("ordinary runs and workers store no secret either", async (t) => {
  const env = { VENDOR: "made-up-vendor-1" };
  const say = 'echo "$VENDOR $STRIPE_KEY 3000"';
  const publish = `iab claim a; ${say} | iab publish a ta --attempt 1 --file -`;
  const rig = planRig(t, {
    env: { STRIPE_KEY: "made-up-stripe" },
    agents: [
      ["a", { env, command: ["sh", "-c", `${say}; ${publish}`] }],
      ["w", { env, mode: "worker", command: ["sh", "-c", say] }],
    ],
  });
  for (const agent of ["a", "w"]) await rig.ok("push", agent, `t${agent}`, "Say them.");
  await rig.ok("supervise", "--once");
  for (const task of ["ta", "tw"]) {
    assert.equal((await rig.run("result", task, "--raw")).stdout.trim(), "*** *** 3000");
  }
  assert.deepEqual(storedFilesWithSecrets(rig), []);
});
