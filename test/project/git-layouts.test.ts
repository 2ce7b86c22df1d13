import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { locateDatabase } from "../../lib/project/bus-location.ts";
import { findProject } from "../../lib/project/project.ts";
import { scratchProject } from "../support/product.ts";
import { needsRelease, releaseIn } from "../support/release.ts";
import { test } from "../support/scratch.ts";

const ORIGIN = "git init -q -b main origin; git -C origin commit -q --allow-empty -m first";
const BARE = `git clone -q --bare origin shop/.bare
  git -C shop/.bare worktree add -q ../main main; git -C shop/.bare worktree add -q ../feature`;

/** `init` is run in the last of `places`, and should then write to `tree`. */
const LAYOUTS = {
  "a bare repository behind a .git file": {
    make: `${BARE}; echo 'gitdir: ./.bare' > shop/.git`,
    places: ["shop", "shop/.bare", "shop/feature", "shop/main"],
    tree: "shop/main",
  },
  "a .bare folder alone": { make: BARE, places: ["shop/feature", "shop", "shop/main"], tree: "shop/main" },
  "a bare repository elsewhere": {
    make: `git clone -q --bare origin shop.git
      git -C shop.git worktree add -q ../one; git -C shop.git worktree add -q ../two`,
    places: ["one", "two", "shop.git"],
    tree: "one",
  },
  "a separate git folder": {
    make: "git clone -q --separate-git-dir store origin shop; git -C shop worktree add -q ../feature",
    places: ["shop", "feature"],
    tree: "shop",
  },
  "a sparse submodule": {
    make: `git init -q shop; git -C shop -c protocol.file.allow=always submodule -q add ../origin 'lib #1'
      git -C 'shop/lib #1' worktree add -q ../../feature; git -C 'shop/lib #1' sparse-checkout set src`,
    places: ["shop/lib #1", "feature"],
    tree: "shop/lib #1",
  },
};

function projectIn(t, make) {
  const project = scratchProject(t);
  writeFileSync(join(project.home, ".gitconfig"), "[user]\nname = t\nemail = t@example.test\n");
  execFileSync("sh", ["-ec", `${ORIGIN}; ${make}`], { cwd: project.root, env: project.env, stdio: "pipe" });
  // Without PATH, iab could not start git.
  project.env.PATH = "";
  const at = (place) => ({ cwd: join(project.root, place) });
  const seenFrom = (place) => {
    const surroundings = { env: project.env, ...at(place) };
    const found = findProject(surroundings);
    return {
      bus: locateDatabase(surroundings, found).path,
      workspace: found.workspace,
      roster: found.rosterPath,
    };
  };
  return { ...project, at, seenFrom };
}

for (const [layout, { make, places, tree }] of Object.entries(LAYOUTS)) {
  test(`${layout}: one bus, and the roster and the agents are in a work tree`, async (t) => {
    const { at, seenFrom, ok, root } = projectIn(t, make);
    const first = seenFrom(places[0]);
    for (const place of places) assert.deepEqual(seenFrom(place), first, place);
    assert.doesNotMatch(first.bus, /default/);

    await ok("init", "claude", at(places.at(-1)));
    const roster = join(root, tree, "roster.json");
    assert.ok(existsSync(roster));
    for (const place of places) assert.deepEqual(seenFrom(place), { ...first, roster }, place);

    const launch = { mode: "worker", command: ["/bin/pwd"] };
    writeFileSync(roster, JSON.stringify([{ name: "ann", launch }]));
    const ann = `ann@${first.workspace}`;
    await ok("register", ann, at(places[0]));
    await ok("push", "ann", "t1", "where", at(places[0]));
    await ok("wake", "ann", at(places[1]));
    assert.equal(await ok("result", "t1", "--raw", at(places.at(-1))), join(root, tree));
  });

  test(`${layout}: the release's bus is found from every tree`, needsRelease, async (t) => {
    for (const usedIn of new Set([places[0], tree, places.findLast((place) => place !== "shop.git")])) {
      const project = projectIn(t, make);
      const { bus, workspace } = await releaseIn(project).json("whoami", project.at(usedIn));
      await releaseIn(project).ok("register", "ann", project.at(usedIn));
      for (const place of [usedIn, ...places]) {
        assert.deepEqual(
          project.seenFrom(place),
          { bus, workspace, roster: undefined },
          `${usedIn}, ${place}`,
        );
      }
    }
  });
}

test(
  "the release's roster in a git folder still works, and doctor says to move it",
  needsRelease,
  async (t) => {
    const project = projectIn(t, LAYOUTS["a bare repository behind a .git file"].make);
    const [main, release] = [project.at("shop/main"), releaseIn(project)];
    await release.ok("init", "claude", main);
    await release.ok("push", "claude", "old", "text", main);
    assert.equal((await project.json("show", "old", main)).payload, "text");
    assert.match((await project.run("doctor", main)).stdout, /roster.json is inside the git folder/);
    renameSync(join(project.dir, ".bare/roster.json"), join(main.cwd, "roster.json"));
    assert.equal((await project.json("claim", "claude", project.at("shop/feature"))).task_id, "old");
    assert.doesNotMatch((await project.run("doctor", main)).stdout, /git folder|second bus/);
  },
);

test(
  "where the release made two buses, each folder keeps its own until one is moved",
  needsRelease,
  async (t) => {
    const project = projectIn(t, LAYOUTS["a bare repository behind a .git file"].make);
    const buses = [];
    for (const place of ["shop", "shop/main"]) {
      await releaseIn(project).ok("register", "ann", project.at(place));
      buses.push((await releaseIn(project).json("whoami", project.at(place))).bus);
    }
    const seen = () => ["shop", "shop/main"].map((place) => project.seenFrom(place).bus);
    assert.deepEqual(seen(), buses);
    assert.ok((await project.run("doctor")).stdout.includes(`a second bus, ${buses[1]}`));
    renameSync(dirname(buses[0]), join(project.root, "unused"));
    assert.deepEqual(seen(), [buses[1], buses[1]]);
  },
);

test("another program's roster.json is passed over, and a slip in iab's is not", async (t) => {
  const project = projectIn(t, "git init -q shop");
  const [above, own] = [join(project.root, "roster.json"), project.seenFrom("shop")];
  for (
    const text of ['["Ann", "Bob"]', '[{"shirt": 9}]', '{"name": "Tigers", "players": [{"name": "Ann"}]}']
  ) {
    writeFileSync(above, text);
    assert.deepEqual(project.seenFrom("shop"), own, text);
  }
  for (
    const text of ["{}", "[]", "{", '{"agnets": []}', '[{"name": "ann"}]', '{"name": "a", "launch": {}}']
  ) {
    writeFileSync(above, text);
    assert.equal(project.seenFrom("shop").roster, above, text);
  }
  writeFileSync(above, '{"players": []}');
  mkdirSync(join(project.root, "plain"));
  for (const place of ["shop", "plain"]) {
    for (const words of [["whoami"], ["init", "claude"], ["push", "claude", "t1", "text"]]) {
      const { code, stderr } = await project.run(...words, project.at(place));
      assert.deepEqual([code, stderr], [0, ""], `${place}: ${words[0]}`);
    }
  }
  assert.equal(readFileSync(above, "utf8"), '{"players": []}');
});

test("a launch's git folders are its work tree's own, and the one that all trees share", async (t) => {
  const project = scratchProject(t);
  writeFileSync(join(project.home, ".gitconfig"), "[user]\nname = t\nemail = t@example.test\n");
  const make = `${ORIGIN}; git -C origin worktree add -q ../linked`;
  execFileSync("sh", ["-ec", make], { cwd: project.root, env: project.env, stdio: "pipe" });
  const command = ["echo", "{git_dir}", "{git_common_dir}"];
  const agents = ["origin", "linked"].map((name) => ({
    name,
    launch: { command, cwd: join(project.root, name) },
  }));
  writeFileSync(join(project.dir, "roster.json"), JSON.stringify({ agents }));
  const shared = join(project.root, "origin", ".git");
  for (const [agent, own] of [["origin", shared], ["linked", join(shared, "worktrees", "linked")]]) {
    await project.ok("push", agent, agent, "text");
    assert.equal(
      (await project.ok("wake", agent, "--dry-run")).trim().split(": echo ")[1],
      `${own} ${shared}`,
    );
  }
});
