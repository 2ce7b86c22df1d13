import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { folderFor } from "../../lib/project/folder-names.ts";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";

test("subfolders, links and linked work trees share the project's roster and bus", async (t) => {
  const project = scratchProject(t);
  const git = (...words) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.test", ...words], {
      cwd: project.dir,
      env: project.env,
    });
  git("init", "-q");
  git("commit", "-q", "--allow-empty", "-m", "first");
  git("worktree", "add", "-q", "../feature");
  const before = await project.json("whoami");
  project.writeRoster([{ name: "kimi" }]);
  mkdirSync(join(project.dir, "src"));
  symlinkSync(project.dir, join(project.root, "link"));
  // Git passes over each of these `.git`s, or refuses it.
  for (const folder of ["empty", "part"]) mkdirSync(join(project.dir, folder, ".git"), { recursive: true });
  writeFileSync(join(project.dir, "part/.git/HEAD"), "ref: refs/heads/main\n");
  writeFileSync(join(project.dir, "src/.git"), "");
  for (const folder of ["shop/src", "feature", "link"]) {
    const { bus, roster, workspace } = await project.json("whoami", {
      cwd: join(project.root, folder),
      env: { PATH: "" },
    });
    assert.deepEqual(
      [bus, roster, workspace],
      [before.bus, join(project.dir, "roster.json"), "shop"],
      folder,
    );
  }
  for (const folder of ["empty", "part", "src"]) {
    writeFileSync(join(project.dir, folder, "roster.json"), "[]");
    assert.equal((await project.json("whoami", { cwd: join(project.dir, folder) })).bus, before.bus, folder);
  }
  mkdirSync(join(project.root, ".git"));
  const outside = await project.json("whoami", { cwd: project.home });
  assert.deepEqual([outside.bus_source, outside.roster], ["default", null]);
});

test("flags beat variables, and IAB_ variables beat ORCHESTRATOR_ ones", async (t) => {
  const project = scratchProject(t);
  for (const name of ["a", "b", "c"]) writeFileSync(join(project.dir, `${name}.json`), "[]");
  const found = async (env, ...flags) => {
    const { bus, roster, agent_name } = await project.json(...flags, "whoami", { env });
    return [bus, roster].map((path) => path.slice(project.dir.length + 1)).concat(agent_name);
  };
  const old = { ORCHESTRATOR_DB: "a.db", ORCHESTRATOR_ROSTER: "a.json", ORCHESTRATOR_AGENT_NAME: "A" };
  const both = { ...old, IAB_DB: "b.db", IAB_ROSTER: "b.json", IAB_AGENT_NAME: "b" };
  assert.deepEqual(await found({ ...old, IAB_DB: "" }), ["a.db", "a.json", "a"]);
  assert.deepEqual(await found(both), ["b.db", "b.json", "b"]);
  assert.deepEqual(await found({ ...both, IAB_WORKSPACE: "W" }, "--db", "c.db", "--roster", "c.json"), [
    "c.db",
    "c.json",
    "b@w",
  ]);
});

test("a roster that was named but is missing never leads to another bus", async (t) => {
  const { code, stdout } = await scratchProject(t).run("state", "--roster", "typo/roster.json");
  assert.deepEqual([code, /^ERROR: .*no such file/.test(stdout)], [1, true]);
});

test(
  "the data folder follows XDG_DATA_HOME, then the home folder",
  { skip: process.platform === "win32" },
  async (t) => {
    const project = scratchProject(t, { env: { IAB_HOME: "" } });
    assert.equal(
      (await project.json("whoami")).bus,
      join(project.home, ".local/share/iab/buses/default/bus.db"),
    );
    assert.equal(
      (await project.json("whoami", { env: { XDG_DATA_HOME: project.root } })).bus,
      join(project.root, "iab/buses/default/bus.db"),
    );
  },
);

test("a project's bus folder keeps its name, or stored buses would be lost", () => {
  assert.equal(folderFor("/home/me/My Café"), "my-cafe-5aa3849992d1dcc5");
});
