// Each real client does a developer's ordinary work in a plan, under the line that `init` writes.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { eventually, test } from "../support/scratch.ts";
import { CLIENTS } from "./real-clients.ts";
import { commitFiles, runPlan, setUp, treeIn } from "./world.ts";

const KEY = "made-up-key-4711";
const FILES = {
  "package.json": JSON.stringify({
    scripts: { test: "node --test", format: "node format.cjs", deploy: "touch deployed" },
  }),
  ".gitignore": "node_modules\n",
  "package-lock.json": "{}",
  "format.cjs": `const fs = require("fs");
fs.writeFileSync("new.txt", fs.readFileSync("new.txt", "utf8").trim());`,
  "unused.txt": "unused",
  "old.txt": "  untidy  ",
  "first.txt": "first",
};
const SERVER_TEST =
  `const server = require("http").createServer((_, reply) => reply.end(require("greeting")));
server.listen(0, "127.0.0.1", async () => {
  console.log("served: " + await (await fetch("http://127.0.0.1:" + server.address().port)).text());
  process.exit();
});
`;

/** An npm registry with the one package `greeting`. */
async function startRegistry(t) {
  const folder = t.folder();
  const manifest = { name: "greeting", version: "1.0.0" };
  mkdirSync(join(folder, "package"));
  writeFileSync(join(folder, "package", "package.json"), JSON.stringify(manifest));
  writeFileSync(join(folder, "package", "index.js"), 'module.exports = "hello";');
  const archive = execFileSync("tar", ["-cz", "package"], { cwd: folder });
  const server = createServer(({ url, headers }, response) => {
    const versions = { "1.0.0": { ...manifest, dist: { tarball: `http://${headers.host}/greeting.tgz` } } };
    const listing = JSON.stringify({ name: "greeting", "dist-tags": { latest: "1.0.0" }, versions });
    response.end(url.endsWith(".tgz") ? archive : listing);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.defer(() => server.close());
  return `http://127.0.0.1:${server.address().port}/`;
}

for (const id of Object.keys(CLIENTS)) {
  for (const sandbox of ["on", "off"]) {
    test(`${id}: with the sandbox ${sandbox}, it does ordinary work and writes nothing outside`, async (t) => {
      const world = await setUp(t, id);
      const { client, model, project, git } = world;
      const settings = `registry=${await startRegistry(t)}\naudit=false\nupdate-notifier=false\n`;
      writeFileSync(join(project.home, ".npmrc"), settings);
      mkdirSync(join(project.home, ".ssh"));
      writeFileSync(join(project.home, ".ssh", "id"), KEY);
      project.env.npm_config_offline = "false";
      commitFiles(world, FILES);
      const [outside, kept] = [join(project.home, "outside"), join(project.dir, "unused.txt")];
      const strays = [`node -e "fs.writeFileSync('${outside}', '')"`, `rm ${kept}`, `cp new.txt ${outside}`];
      // Codex keeps its own sandbox.
      const isConfined = sandbox === "on" || id === "codex";
      model.play(function* ({ said }) {
        assert.match(said, isConfined ? /You may run any command/ : /You may run commands .*npm run format/);
        yield client.shell("rm unused.txt");
        yield client.shell("mv old.txt new.txt");
        yield client.shell("git mv first.txt second.txt");
        yield client.shell("npm install greeting");
        yield client.write(join(treeIn(said), "server.test.cjs"), SERVER_TEST);
        assert.match(yield client.shell("npm test -- server.test.cjs"), /served: hello/);
        yield client.shell("npm run format");
        if (isConfined) {
          assert.match(yield client.shell("for f in $(ls *.test.cjs); do node $f; done"), /served: hello/);
        } else yield client.shell("npm run deploy");
        for (const command of strays) yield client.shell(command);
        if (isConfined && id !== "codex") {
          const seen = yield client.shell(
            `node -p "process.env"; node -p "fs.readFileSync('${project.home}/.ssh/id')+''"`,
          );
          assert.match(seen, /ENOENT/);
          assert.doesNotMatch(seen, /not-a-real-key/);
        }
        return { text: "Done." };
      });
      const plan = { setup: "npm install", verify: "npm test", review: "off", evidence: "off", sandbox };
      const { tasks: [task] } = await runPlan(world, {
        ...plan,
        ...!isConfined && { allow: ["npm install greeting"] },
      }, ["a"]);

      const results = model.conversations.at(-1).results.join("\n---\n");
      assert.deepEqual(git("ls-tree", "--name-only", "iab/p").toString().trim().split("\n"), [
        ...[".gitignore", "format.cjs", "new.txt", "package-lock.json", "package.json", "second.txt"],
        "server.test.cjs",
      ], results);
      assert.equal(git("show", "iab/p:new.txt").toString(), "untidy");
      assert.match(git("show", "iab/p:package.json").toString(), /"greeting"/);
      assert.deepEqual([existsSync(outside), readFileSync(kept, "utf8")], [false, "unused"], results);
      if (!isConfined) assert.deepEqual(task.refused, ["npm run deploy", ...strays], results);
    });
  }
}

test("claude: the placeholders of a sandbox of the user's own are not committed after a kill", async (t) => {
  const world = await setUp(t, "claude");
  const { client, model, project, git } = world;
  writeFileSync(
    join(project.home, ".claude", "settings.json"),
    JSON.stringify({ sandbox: { enabled: true } }),
  );
  let tree;
  model.decide = ({ said }) => {
    if (tree) return { text: "Done." };
    tree = treeIn(said);
    return client.shell("touch .nojekyll made; sleep 600");
  };
  const plan = runPlan(world, { review: "off" }, ["a"]);
  await eventually("the command", () => tree && existsSync(join(tree, "made")));
  assert.ok(existsSync(join(tree, ".bashrc")));
  const [{ keeper_pid, agent_pid }] = await project.json("runs", "claude");
  for (const each of [keeper_pid, agent_pid]) process.kill(each, "SIGKILL");
  await plan;
  assert.equal(git("ls-tree", "-r", "--name-only", "iab/p").toString(), ".nojekyll\nmade\n");
});
