import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { entryFor } from "../../lib/project/roster.ts";
import { readRoster } from "../../lib/project/roster-file.ts";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const CLEAN = `{
  "agents": [
    {
      "name": "claude",
      "specialties": ["café"],
      "budget_cap_usd": 2.5,
      "launch": {
        "command": ["claude", "--turns", "5", "https://example.test/a"],
        "wake_on": ["broadcast"],
        "timeout": 900
      }
    }
  ]
}`;

function rosterFile(t, content) {
  const path = join(t.folder(), "roster.json");
  writeFileSync(path, content);
  return path;
}

function changed(from, to) {
  const text = CLEAN.replace(from, () => to);
  assert.notEqual(text, CLEAN);
  return text;
}

const SAME = {
  "a byte-order mark": `\ufeff${CLEAN}`,
  "UTF-16": Buffer.from(`\ufeff${CLEAN}`, "utf16le"),
  "big-endian UTF-16": Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16(),
  "CRLF": CLEAN.replaceAll("\n", "\r\n"),
  "comments": changed('"agents"', '// mine\n/* "x": */ "agents"'),
  "trailing commas": changed("900", "900,").replace('"café"', '"café",'),
  "the bare list": JSON.stringify(JSON.parse(CLEAN).agents),
  "a name in capitals, with spaces": changed('"name": "claude"', '"name": " Claude "'),
  "numbers as strings": changed("900", '"900"').replace("2.5", '"2.5"'),
  "a duration": changed("900", '"15m"'),
  "a number in the command": changed('"5"', "5"),
  "null for optional keys": changed('"timeout"', '"cwd": null, "env": null, "timeout"').replace(
    '"name"',
    '"fallback": null, "name"',
  ),
  "one string for a list": changed('["café"]', '"café"').replace('["broadcast"]', '"Broadcast"'),
};

for (const [form, content] of Object.entries(SAME)) {
  test(`a roster with ${form} reads as the clean one`, async (t) => {
    const [clean, variant] = [
      await readRoster(rosterFile(t, CLEAN)),
      await readRoster(rosterFile(t, content)),
    ];
    assert.deepEqual([clean.entries[0].budget_cap_usd, clean.entries[0].launch.timeout], [2.5, 900]);
    assert.deepEqual([variant.entries, variant.problems], [clean.entries, []]);
  });
}

const AMBIGUOUS = {
  "command as one string": [
    changed(/\["claude".*\]/, '"claude -p"'),
    /:8:20: claude: launch.command is one string.*\["claude","-p"\]/,
  ],
  "backslashes that JSON refuses": [
    changed('"timeout"', '"cwd": "C:\\Users\\me", "timeout"'),
    /:10:\d+: .*single backslashes.*C:\/tools/,
  ],
  "backslashes that JSON accepts": [
    changed('"timeout"', '"cwd": "C:\\new\\tools", "timeout"'),
    /:10:\d+: .*cwd.*single backslashes/,
  ],
  "backslashes in an argument": [changed('"5"', '"C:\\temp\\run.js"'), /:8:\d+: .*single backslashes/],
  "a duplicate name": [
    changed("\n  ]", ', {"name": "CLAUDE"}]'),
    /:12:\d+: .*already the name of entry 1; merge/,
  ],
  "a duplicate key": [
    changed('"timeout"', '"timeout": 1, "timeout"'),
    /:10:\d+: the key "timeout" is given twice/,
  ],
  "launch misspelt": [changed('"launch"', '"lauch"'), /:7:\d+: claude: lauch .*write "launch"/],
  "a key of launch misspelt": [
    changed('"timeout"', '"timout"'),
    /:10:\d+: claude: launch.timout .*write "timeout"/,
  ],
  "a cap inside launch": [changed('"timeout"', '"budget_cap_usd"'), /move it out of "launch"/],
  "a decimal comma": [changed("2.5", '"2,5"'), /:6:\d+: claude: budget_cap_usd must be an amount/],
  "a missing comma": [changed("2.5,", "2.5"), /:7:7: a comma is missing/],
  "the reserved name": [changed('"name": "claude"', '"name": "bus"'), /:4:\d+: .*reserved/],
  "nothing in it": ["", /:1:1: the file ends too early/],
};

for (const [fault, [content, message]] of Object.entries(AMBIGUOUS)) {
  test(`a roster with ${fault} gets the file, the place and the fix`, async (t) => {
    const path = rosterFile(t, content);
    const said = await readRoster(path).then((roster) => {
      assert.deepEqual(roster.entries, []);
      return roster.problems[0].message;
    }, (error) => error.message);
    assert.ok(said.startsWith(path), said);
    assert.match(said, message);
  });
}

test("line breaks in a script or a prompt are not taken for a Windows path", async (t) => {
  const launch = {
    command: ["sh", "-c", "cd ..\nmake\n\techo done"],
    prompt: "Do this:\n\tread a.md\nPlan B:\nstop",
  };
  assert.deepEqual((await readRoster(rosterFile(t, JSON.stringify([{ name: "a", launch }])))).problems, []);
});

test("an instance inherits the keys that its own entry lacks", async (t) => {
  const roster = await readRoster(
    rosterFile(t, '[{"name": "a", "notes": "n", "tier": 1}, {"name": "a@x", "tier": 2}]'),
  );
  assert.deepEqual(entryFor(roster, "a@x"), { name: "a@x", notes: "n", tier: 2 });
  assert.deepEqual(entryFor(roster, "a@y"), { name: "a@y", notes: "n", tier: 1 });
});

test("a roster that breaks while an agent works does not cost its result", async (t) => {
  const project = scratchProject(t, { agents: [{ name: "kimi" }] });
  await project.ok("push", "kimi", "t", "x");
  await project.ok("claim", "kimi");
  writeFileSync(join(project.dir, "roster.json"), "{oops");
  const publish = await project.run("publish", "kimi", "t", "hours of work");
  assert.deepEqual([publish.code, /^warning: .*roster.json:1:2/.test(publish.stderr)], [0, true]);
  assert.match((await project.run("wake", "kimi")).stdout, /^ERROR: .*roster.json:1:2/);
});

// It would not finish if the file were read again for each of them.
test("each of 40,000 bad entries is given its place", async (t) => {
  const entries = Array.from({ length: 40_000 }, (_, n) => n % 2 ? `{"name":"a${n % 1000}"}` : "7");
  const { problems } = await readRoster(rosterFile(t, `[\n${entries.join(",\n")}\n]`));
  assert.equal(problems.length, 39_500);
  assert.match(problems.at(-1).message, /:40001:9: a999: name "a999" is already the name of entry 1000;/);
});

test("a roster that is nested too deeply is refused", async (t) => {
  const path = rosterFile(t, `[{"name": "a", "mine": ${"[".repeat(50_000)}${"]".repeat(50_000)}}]`);
  await assert.rejects(readRoster(path), { code: "roster", message: /nested over 32 levels/ });
});

test("a misspelt top-level key is reported, and a key of the user's own is not", async (t) => {
  const read = (keys) => readRoster(rosterFile(t, JSON.stringify({ ...keys, agents: [{ name: "kimi" }] })));
  for (
    const [key, value, meant] of [
      ["alerts", { command: ["notify"] }, "alert"],
      ["maxRuns", 2, "max_runs"],
      ["max-runs", "2", "max_runs"],
      ["Workspace", "shop", "workspace"],
      ["plan", { verify: "npm test" }, "plans"],
    ]
  ) {
    const { problems, entries } = await read({ [key]: value });
    assert.equal(problems.length, 1, key);
    assert.match(problems[0].message, RegExp(`roster.json:1:\\d+: ${key} is not a key .* write "${meant}"`));
    assert.deepEqual(entries.map(({ name }) => name), ["kimi"]);
  }
  const own = [{ plan: { kimi: "pro" } }, { workspaces: ["a", "b"] }, { _alert: { command: ["x"] } }];
  for (const keys of [...own, { plans: { verify: "true" } }, { max_runs: 2, maxRuns: 3 }]) {
    assert.deepEqual((await read(keys)).problems, []);
  }
});
