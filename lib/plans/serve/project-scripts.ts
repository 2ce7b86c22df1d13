// The commands by which a project builds, tests and formats itself. An agent may run them even without a sandbox.
import { join } from "node:path";
import { kindAt, textIn } from "../../project/folders.ts";

/** Scripts and targets with such names act outside the tree. */
const REACHES_OUT = /publish|deploy|release|install|upload|push|version|prod/i;
/** The usual commands of a tool, by the file which shows that the project uses it. */
const BY_MANIFEST: Record<string, string[]> = {
  "Cargo.toml": ["cargo build", "cargo check", "cargo test", "cargo fmt", "cargo clippy"],
  "go.mod": ["go build", "go test", "go vet", "go fmt", "go generate", "gofmt"],
  "deno.json": ["deno test", "deno check", "deno fmt", "deno lint"],
  "pyproject.toml": ["pytest", "ruff", "black", "mypy"],
  "uv.lock": ["uv run pytest", "uv run ruff", "uv run mypy"],
  "poetry.lock": ["poetry run pytest", "poetry run ruff", "poetry run mypy"],
  "CMakeLists.txt": ["cmake --build", "ctest"],
  "gradlew": ["./gradlew build", "./gradlew check", "./gradlew test"],
  "pom.xml": ["mvn compile", "mvn test"],
};
const MANAGERS = { "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun" };

export function projectScripts(dir: string): string[] {
  const has = (name: string) => kindAt(join(dir, name)) === "file";
  const read = (name: string) => has(name) ? textIn(dir, name) : "";
  const usable = (names: string[]) =>
    names.filter((name) => /^\w[\w:.-]*$/.test(name) && !REACHES_OUT.test(name));
  const manager = Object.entries(MANAGERS).find(([lockFile]) => has(lockFile))?.[1] ?? "npm";
  const scripts = usable(scriptNames(read("package.json")));
  return [
    ...scripts.includes("test") ? [`${manager} test`] : [],
    ...scripts.map((name) => `${manager} run ${name}`),
    ...usable(read("Makefile").match(/^[\w-]+(?= *:(?!:?=))/gm) ?? []).map((name) => `make ${name}`),
    ...Object.keys(BY_MANIFEST).filter(has).flatMap((name) => BY_MANIFEST[name]!),
  ];
}

function scriptNames(manifest: string): string[] {
  try {
    return Object.keys(JSON.parse(manifest).scripts);
  } catch {
    return [];
  }
}
