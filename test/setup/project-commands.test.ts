import assert from "node:assert/strict";
import { join } from "node:path";
import { detectCommands } from "../../lib/setup/project-commands.ts";
import { test } from "../support/scratch.ts";
import { write } from "./support.ts";

const CI = ".github/workflows/ci.yml";
const scripts = (given) => JSON.stringify({ scripts: given });
const TESTED = scripts({ test: "node --test" });
const job = (...runs) => ({ "runs-on": "ubuntu-latest", steps: runs.map((run) => run.at ? { run } : run) });
const workflow = (jobs, on = "pull_request") => JSON.stringify({ on, jobs });

function detect(t, files) {
  const folder = t.folder();
  for (const [name, content] of Object.entries(files)) write(join(folder, name), content);
  const { setup, verify, account } = detectCommands(folder);
  return { setup, verify: verify?.split("\n"), account: account.join("\n") };
}

test("without a workflow, each tool's usual commands are guessed, and called a guess", (t) => {
  const groups = "[dependency-groups]\ntest = []\n[project.optional-dependencies]\ndev = []\n";
  const checked = scripts({ build: "tsc", lint: "eslint --fix", typecheck: "tsc", test: "jest" });
  for (
    const [files, setup, ...verify] of [
      [{ "package.json": `\ufeff${TESTED}` }, "npm install", "npm test"],
      [{ "package.json": checked }, "npm install", "npm run build", "npm run typecheck", "npm test"],
      [{ "package.json": TESTED, "pnpm-lock.yaml": "" }, "pnpm install --no-frozen-lockfile", "pnpm test"],
      [{ "package.json": TESTED, "yarn.lock": "" }, "yarn install", "yarn test"],
      [{ "package.json": TESTED, "bun.lock": "" }, "bun install", "bun run test"],
      [{ "deno.json": '{"tasks": {"test": "deno test"}}' }, "deno install", "deno task test"],
      [{ "package.json": "{}", Makefile: "all:\ncheck: all\n" }, "npm install", "make check"],
      [{ "package.json": scripts({ test: "echo no test specified && exit 1" }) }, "npm install"],
      [{ "package.json": "{}", "Cargo.toml": "" }, "cargo fetch", "cargo test --workspace"],
      [{ "go.mod": "" }, "go mod download", "go vet ./...", "go test ./..."],
      [{ "pyproject.toml": groups, "uv.lock": "" }, "uv sync --group test --extra dev", "uv run pytest"],
      [
        { "pyproject.toml": "[tool.poetry.group.test]\noptional = true\n" },
        "poetry lock && poetry install --with test",
        "poetry run pytest",
      ],
      [{ "build.gradle.kts": "", gradlew: "" }, undefined, "./gradlew build"],
      [{ "pom.xml": "" }, undefined, "mvn -B verify"],
      [{ "Shop.sln": "" }, undefined, "dotnet test"],
      [
        { "CMakeLists.txt": "enable_testing()", Makefile: "test: demo\n" },
        undefined,
        "cmake -S . -B build",
        "cmake --build build",
        "ctest --test-dir build --output-on-failure --no-tests=error",
      ],
      [{ Makefile: "test := x\n" }, undefined],
    ]
  ) {
    const found = detect(t, files);
    assert.deepEqual([found.setup, ...found.verify ?? []], [setup, ...verify]);
    assert.match(found.account, /could not tell/);
  }
});

test("CI's build, checks and tests are taken, and nothing that ships or prepares the machine", (t) => {
  const found = detect(t, {
    "package.json": scripts({ ship: "npm publish" }),
    ".github/workflows/tag.yml": workflow({ test: job("npm run test:tag") }, { push: { tags: ["v*"] } }),
    [CI]: workflow({
      windows: { ...job("npm run test:windows"), "runs-on": "windows-latest" },
      lint: job("npm ci", "npm run lint", { uses: "someone/lint-action@v1" }),
      types: job({ uses: "actions/download-artifact@v4" }, "npm run types -- package.tgz"),
      deploy: job("npm run build:site"),
      test: job(
        "sudo apt-get install -y jq\nnpm i -g corepack && npm ci --legacy-peer-deps",
        "npm run ship\nnpx notes --publish\nnpm run build # first",
        { run: "npm run stamp", if: "github.repository == 'a/b' && github.ref == 'refs/heads/main'" },
        { run: "npm run test:new", "continue-on-error": true },
        { run: "npm test -- \\\n  --all", env: { TZ: "UTC", TOKEN: "${{ secrets.TOKEN }}" } },
        { run: "npm run test:debug", if: "failure()" },
        "npm pack",
      ),
    }),
  });
  assert.equal(found.setup, "npm install --legacy-peer-deps");
  assert.deepEqual(found.verify, ["npm run lint", "npm run build", "TZ=UTC npm test -- --all"]);
  assert.match(found.account, /npm run lint +\(from ci.yml, job lint\)[^]*Left out[^]*someone\/lint-action/);
  assert.match(found.account, /job types: "npm run types/);
  assert.doesNotMatch(found.account, /could not tell/);
});

test("matrices, folders, and the project's own workflows and actions are followed", (t) => {
  const found = detect(t, {
    "Cargo.toml": "",
    "web/package.json": TESTED,
    ".github/actions/style/action.yml": JSON.stringify({
      inputs: { what: { default: "--all" } },
      runs: { steps: [{ run: "cargo fmt ${{ inputs.what }} --check" }] },
    }),
    ".github/workflows/shared.yml": workflow({
      web: { ...job("npm ci", "npm test"), defaults: { run: { "working-directory": "${{ inputs.dir }}" } } },
    }, "workflow_call"),
    [CI]: `on: [push]
jobs:
  web: { uses: ./.github/workflows/shared.yml, with: { dir: web } }
  test:
    runs-on: \${{ matrix.os }}
    strategy:
      matrix:
        os: [
          windows-latest, ubuntu-latest
        ]
        rust: [beta, stable]
        include: [{ os: ubuntu-latest, rust: stable, flags: --workspace }]
    steps:
      - run: cargo test --locked \${{ matrix.flags || '--lib' }}
      - uses: ./.github/actions/style
        if: matrix.rust == 'beta'
`.replaceAll("\n", "\r\n"),
  });
  assert.equal(found.setup, "cargo fetch\n(cd web && npm install)");
  assert.deepEqual(found.verify, [
    "cargo fmt --all --check",
    "cargo test --workspace",
    "(cd web && npm test)",
  ]);
});

test("CMake builds inside the tree with CI's options, and Python's tools run in the project's environment", (t) => {
  const script = 'if [ "$X" ]; then\nOPT="-DSLOW=ON"\nelse\nOPT="-DEXTRAS=ON"\nfi\n' +
    "mkdir out && cd out\ncmake .. $OPT -DCMAKE_C_COMPILER=gcc-9\nmake\nmake test";
  assert.deepEqual(
    detect(t, { "CMakeLists.txt": "", Makefile: "test:\n", [CI]: workflow({ linux: job(script) }) }).verify,
    [
      "cmake -S . -B build -DEXTRAS=ON",
      "cmake --build build",
      "ctest --test-dir build --output-on-failure --no-tests=error",
    ],
  );
  const python = {
    "pyproject.toml": "[project]",
    [CI]: workflow({ test: job("pip install mypy", "mypy .", "make test") }),
  };
  const plain = detect(t, python);
  assert.match(plain.setup, /venv .* pip install .* mypy$/);
  assert.deepEqual(plain.verify, [".venv/bin/mypy .", 'PATH="$PWD/.venv/bin/:$PATH" make test']);
  assert.deepEqual(detect(t, { ...python, "poetry.lock": "" }).verify, [
    "poetry run mypy .",
    "poetry run make test",
  ]);
});

test("a change of folder ends with its brackets, and a command may fetch what a task has added", (t) => {
  const script = "dotnet restore\n(cd api && dotnet build --no-restore)\ndotnet test --no-restore";
  assert.deepEqual(
    detect(t, { "api/Api.csproj": "", [CI]: workflow({ test: job(script) }) }).verify,
    ["(cd api && dotnet build)", "dotnet test"],
  );
});

test("what cannot be resolved or read is named, and never run", (t) => {
  for (
    const [text, named] of [
      [workflow({ test: job("npm test -- ${{ steps.pick.outputs.files }}") }), /steps.pick/],
      [workflow({ test: job("npm test -- ${{ env.SET_EARLIER }}") }), /SET_EARLIER/],
      [workflow({ test: job("for n in 1 2; do\nnpm run test:shard\ndone") }), /test:shard/],
      [
        workflow({ test: { ...job("npm run test:${{ matrix.part }}"), strategy: { matrix: "${{ x }}" } } }),
        /matrix.part/,
      ],
      [workflow({ test: { uses: "other/repo/.github/workflows/node.yml@v1" } }), /other\/repo/],
      [workflow({ again: { uses: `./${CI}` } }), /could not tell/],
      ["jobs: [", /ci.yml, which is not a valid workflow/],
    ]
  ) {
    const { verify, account } = detect(t, { "package.json": TESTED, [CI]: text });
    assert.deepEqual(verify, ["npm test"]);
    assert.match(account, /could not tell/);
    assert.match(account, named);
  }
});
