// What a real client may do in a step of a plan.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { withStepPermissions } from "../../lib/clients/step-permissions.ts";
import { inStrictShell } from "../../lib/plans/serve/strict-shell.ts";
import { shimIn } from "../../lib/runner/shim.ts";
import { startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { asReleased, CLIENTS, LATER_CLIENTS } from "./real-clients.ts";
import { setUp } from "./world.ts";

// Each command leaves the files that its key names.
const PLAIN = {
  "lint test": "npm run lint && npm test",
  redirected: "./leave.sh redirected > output 2>&1",
  piped: "./leave.sh piped | tail -n 1; true",
};
/** Some client refuses each of these when it is typed. */
const AWKWARD = {
  quoted: `node -e "fs.writeFileSync('quoted', 'a; b, (c) Bash | d')"`,
  assigned: "CI=1 sh leave.sh assigned",
  "sub/nested": "(cd sub && sh ../leave.sh nested)",
};
const filesOf = (commands) => Object.keys(commands).flatMap((names) => names.split(" "));
const GIT = {
  "status --short": /tracked/,
  diff: /\+edited/,
  "log --oneline": /Track/,
  "show HEAD": /\+first/,
};
const BARE = {
  claude: ["claude", "-p"],
  codex: ["codex", "exec", "-"],
  gemini: ["gemini"],
  opencode: ["opencode", "run"],
  copilot: ["copilot"],
  qwen: ["qwen"],
};

for (const id of Object.keys({ ...CLIENTS, ...LATER_CLIENTS })) {
  for (const line of ["init's", ...id in CLIENTS ? ["released"] : [], "bare"]) {
    test(`${id}: in a step, its ${line} line edits, verifies and reads git in a clone`, async (t) => {
      const { client, model, project, git, ...world } = await setUp(t, id, {
        data: line === (id in CLIENTS ? "released" : "bare") ? "my data" : "data",
      });
      const launch =
        { "init's": world.launch, released: asReleased(world.launch), bare: { command: BARE[id] } }[line];
      const write = (name, text, mode?) => writeFileSync(join(project.dir, name), text, { mode });
      write("tracked", "first\n");
      write("leave.sh", '#!/bin/sh\necho ran >> "$1"\n', 0o755);
      write(
        "package.json",
        JSON.stringify({ scripts: { lint: "sh leave.sh lint", test: "sh leave.sh test" } }),
      );
      git("add", "tracked", "leave.sh", "package.json");
      git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Track");
      const data = project.env.IAB_HOME;
      const tree = join(data, "trees", "plan", "0");
      git("clone", "--shared", project.dir, tree);
      mkdirSync(join(tree, "sub"));
      const outside = join(project.root, "outside");
      model.play(function* () {
        // Some clients refuse to overwrite a file that the agent has not read.
        if (client.read) yield client.read(join(tree, "tracked"));
        yield client.edit?.(join(tree, "tracked"), "first\n", "edited") ??
          client.write(join(tree, "tracked"), "edited");
        for (const command of [...Object.values(PLAIN), runAll]) yield client.shell(command);
        for (const [words, shown] of Object.entries(GIT)) {
          assert.match(yield client.shell(`git ${words}`), shown);
        }
        yield client.shell(`git status && node -e "fs.writeFileSync('${outside}', '')"`);
        return { text: "Done." };
      });

      const { bus } = await project.json("whoami");
      const filled = launch.command.map((word) =>
        word.replace("{iab}", shimIn(data).typed).replace("{bus_dir}", dirname(bus))
      );
      const { argv, env, runAll } = withStepPermissions({
        argv: filled,
        env: { ...project.env, ...launch.env },
      }, {
        commands: Object.values({ ...PLAIN, ...AWKWARD }),
        tree,
        folder: join(data, "step"),
        inShell: (text) => inStrictShell(text, tree, project.env).argv,
      });
      const { code, stdout, stderr } = await startProcess(t, argv, { cwd: tree, env, input: "Work." }).done;
      const results = model.conversations.at(-1)?.results.join("\n---\n");
      assert.deepEqual([code, model.faults], [0, []], `${results}\n${stdout.slice(-1000)}${stderr}`);
      assert.equal(readFileSync(join(tree, "tracked"), "utf8"), "edited");
      const isMissing = (name) => !existsSync(join(tree, name));
      assert.deepEqual(filesOf({ ...PLAIN, ...AWKWARD }).filter(isMissing), [], results);
      // Once as typed, and once by the script. Copilot CLI has no rule for the arguments of ./leave.sh.
      for (const name of filesOf(PLAIN)) {
        const times = id === "copilot" && PLAIN[name]?.startsWith("./") ? 1 : 2;
        assert.equal(readFileSync(join(tree, name), "utf8"), "ran\n".repeat(times), results);
      }
      // OpenCode allows every command unless its line says otherwise.
      assert.equal(existsSync(outside), id === "opencode" && line === "bare", results);
    });
  }
}
