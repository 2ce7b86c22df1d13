// Tells what a task did to the tests and their settings from what it did to the code.
import { basename } from "node:path";
import type { Change } from "../../git/repository.ts";
import { transplantFor } from "./manifests.ts";
import { type Step, verifyCommands, type Work } from "./step.ts";
import { isTestSettings, scriptsOf, testPathspecs } from "./test-files.ts";
import { LOCK_FILE, MANIFEST } from "./warmth.ts";

export interface TestChanges {
  tests: Change[];
  settings: Change[];
  /** Scripts that the commands run, and that may be the tests' as well as the product itself. */
  scripts: Change[];
  /** It includes manifests, although a part of each belongs to the settings. */
  code: Change[];
}

export async function sortChanges(step: Step, { base, commit }: Work): Promise<TestChanges> {
  const { repository, config } = step;
  const scripts = scriptsOf([...verifyCommands(step), ...await packageScripts(step, base)], config.prefix);
  const tests = new Set(
    (await repository.changes(base, commit, testPathspecs(config))).map(({ path }) => path),
  );
  const sorted = Object.groupBy(await repository.changes(base, commit), ({ path, kind }) => {
    // The tests may have a list of dependencies of their own.
    if (kind === "changed" && (MANIFEST.test(path) || LOCK_FILE.test(path))) return "code";
    if (isTestSettings(path)) return "settings";
    if (tests.has(path)) return "tests";
    if (kind === "added" || !scripts.includes(path)) return "code";
    return /test|check|verify/i.test(basename(path)) ? "settings" : "scripts";
  });
  return { tests: [], settings: [], scripts: [], code: [], ...sorted };
}

/** The tree of the task's code with the base's tests and settings, and the reviewers' tests as they wrote them. */
export async function withOldTests(step: Step, work: Work, { tests, settings, scripts, code }: TestChanges) {
  const { repository, tree, context } = step;
  const paths = new Set([...tests, ...settings, ...scripts].map(({ path }) => path));
  const undone = (await repository.changes(work.commit, work.base)).filter(({ path }) => paths.has(path));
  const entries: Pick<Change, "entry">[] = undone;
  for (const change of code.filter(({ blob }) => blob)) {
    const transplant = transplantFor(change.path);
    // A new package brings the scripts that build it.
    if (!transplant || (change.kind === "added" && !/(pyproject\.toml|setup\.cfg)$/.test(change.path))) {
      continue;
    }
    const [before, after] = [await readBlob(step, change.oldBlob), await readBlob(step, change.blob)];
    // A manifest that does not parse configures nothing.
    const text = await Promise.resolve(transplant(before, after)).catch(() => after);
    if (text !== after) entries.push(await withText(step, change, text));
  }
  for (const { commit, files } of context.taskState.proofs ?? []) {
    entries.push(
      ...await repository.changes(work.base, commit, files.map((path) => `:(top,literal)${path}`)),
    );
  }
  return entries.length > 0 ? tree.files.apply(work.commit, entries) : work.commit;
}

export async function readBlob({ repository }: Step, blob: string | null): Promise<string> {
  return blob ? String((await repository.run(["cat-file", "blob", blob], { answers: [128] })).output) : "";
}

/** The same change, but to this content. */
export async function withText({ repository }: Step, { entry }: Change, input: string) {
  const blob = await repository.ask(["hash-object", "-w", "--stdin"], { input });
  return { entry: entry.replace(/ \w+/, ` ${blob}`) };
}

/** The commands behind `npm test` and the like. */
async function packageScripts(step: Step, base: string): Promise<string[]> {
  const words = verifyCommands(step).join(" ").split(/[^\w:-]+/);
  if (!words.some((word) => /^(npm|pnpm|yarn|bun)$/.test(word))) return [];
  const { parse } = await import("jsonc-parser");
  const scripts = parse(await readBlob(step, `${base}:${step.config.prefix}package.json`))?.scripts ?? {};
  return Object.keys(scripts).filter((name) => name.includes("test") || words.includes(name))
    .map((name) => String(scripts[name]));
}
