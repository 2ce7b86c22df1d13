// Small projects of common build tools pass in the sandbox with nothing configured. None needs the network.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { findProgram } from "../../lib/project/programs.ts";
import { findSandbox } from "../../lib/runner/sandbox.ts";
import { planRig, test } from "./rig.ts";

const find = (name) => findProgram(name, process.env, "/");
const noSandbox = findSandbox(process.env).problem?.cause;

const PACKAGE = {
  ".gitignore": "node_modules\npackage-lock.json\npnpm-lock.yaml\n",
  "package.json": JSON.stringify({
    scripts: { test: "node test.cjs" },
    dependencies: { price: "file:price.tgz" },
  }),
  "test.cjs":
    'require("http").createServer().listen(0, "127.0.0.1", () => process.exit(require("price") - 3));',
  "package/package.json": JSON.stringify({ name: "price", version: "1.0.0" }),
  "package/index.js": "module.exports = 3;",
};
const CMAKE = {
  ".gitignore": "build\n",
  "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()\n" +
    "add_executable(shop shop.c)\nadd_test(NAME shop COMMAND shop)\n",
  "shop.c": "int main(void) { return 0; }\n",
};
const PROJECTS = [
  ["npm", find("npm"), PACKAGE, "npm install --offline", "npm test"],
  [
    "pnpm",
    process.env.IAB_TEST_PNPM ?? find("pnpm"),
    PACKAGE,
    "cd package && pnpm install --offline && cd .. && pnpm install --offline",
    "pnpm test && test ! -e .pnpm-store",
  ],
  ["CMake", find("cmake"), CMAKE, "cmake -B build", "cmake --build build && ctest --test-dir build"],
];

for (const [tool, program, files, setup, verify] of PROJECTS) {
  const skip = noSandbox || (!program && `needs ${tool}`);
  test(`a project of ${tool} passes in the sandbox`, { skip }, async (t) => {
    const rig = planRig(t, { files, env: { npm_config_update_notifier: "false" } });
    rig.env.PATH = `${dirname(program)}:${rig.env.PATH}`;
    if (files === PACKAGE) {
      execFileSync("tar", ["czf", "price.tgz", "package"], { cwd: rig.dir });
      rig.git("add", "-A");
      rig.git("commit", "-qm", "Add a dependency");
    }
    rig.plan({ setup, verify: `${verify}\ntouch ~/escaped || true`, review: "off" }, "x");
    await rig.finish();
    assert.ok(!existsSync(join(rig.home, "escaped")));
  });
}
