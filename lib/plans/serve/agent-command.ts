// The command that starts a step's agent: the roster's, with the environment and the permissions of that step.
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { shellWord } from "../../base/shell.ts";
import { NO_BUS_VARIABLES } from "../../clients/common.ts";
import { clientOf } from "../../clients/list.ts";
import { type StepSite, withStepPermissions } from "../../clients/step-permissions.ts";
import { type Environment, kindAt } from "../../project/folders.ts";
import { findProgram } from "../../project/programs.ts";
import { findSandbox, type PathRule } from "../../runner/sandbox.ts";
import { type Step, verifyCommands } from "../steps/step.ts";
import { buildVariables, treeVariables, withheldNames } from "./environment.ts";
import { projectScripts } from "./project-scripts.ts";
import { sandboxRules, sandboxVariables } from "./sandbox-rules.ts";
import { asIabRunsIt } from "./shell.ts";
import type { StepJob } from "./step-job.ts";

export function agentCommand(
  { launch, location }: StepJob,
  step: Step,
  variables: Environment,
) {
  const { command: { argv, cwd, env: given }, home } = launch!;
  const { config, context: { kind }, tree: { files: { dir } } } = step;
  // Only an author's library paths lead into the tree: a reviewer's own program must not load the author's code.
  const env = {
    ...given,
    ...(kind === "work" ? treeVariables : buildVariables)(given, config, dir),
    ...variables,
  };
  const words = argv.map((word, at) => findInCheckout(word, cwd, home, at < 2 || kind === "review"));
  const site: StepSite = {
    commands: verifyCommands(step),
    allow: [...projectScripts(cwd), ...config.allow ?? []],
    tree: cwd,
    folder: `${dir}.permissions`,
    inShell: (text) => asIabRunsIt(text, cwd, env, config, dir),
  };
  const client = clientOf(argv);
  if (client?.hasSandbox) {
    site.writable = writableFolders(
      sandboxRules(config, location, env, dir),
      env,
    );
  }
  if (client?.useShell && config.sandbox) {
    // A rule holds only for a path that exists.
    mkdirSync(site.folder, { recursive: true, mode: 0o700 });
    site.confinedBash = confinedBash(step, env, [
      ...sandboxRules(config, location, env, dir),
      { path: site.folder, access: "read" },
      // The client runs git outside the sandbox, and git starts what these name.
      { path: join(dir, ".git", "config"), access: "read" },
      { path: join(dir, ".git", "hooks"), access: "read" },
    ]);
  }
  return { ...withStepPermissions({ argv: words, env }, site), cwd };
}

/** A client's own sandbox has its own rule for temporary folders. */
function writableFolders(rules: PathRule[], env: Environment): string[] {
  const temporary = ["/tmp", "/var/tmp", env.TMPDIR || tmpdir()];
  return rules.filter(({ access }) => access === "write").map(({ path }) => path)
    .filter((path) => !temporary.includes(path) && kindAt(path) === "folder");
}

/** A script that stands in for bash, and runs it as `verify` runs: in the sandbox, and without secrets. */
function confinedBash(
  { config, tree: { cwd } }: Step,
  env: Environment,
  rules: PathRule[],
) {
  const bash = findProgram("bash", env, "/");
  const sandbox = bash && findSandbox(env).sandbox;
  if (!sandbox) return undefined;
  // A login shell would replace PATH.
  const confined = sandbox.confine(
    { argv: [bash, "--noprofile"], cwd, env },
    rules,
  );
  const unset = [
    ...withheldNames(env, config),
    ...Object.keys(env).filter((name) => !(name in confined.env)),
  ];
  const set = {
    ...sandboxVariables(config, env),
    ...NO_BUS_VARIABLES,
    PATH: env.PATH,
  };
  const words = [
    "/usr/bin/env",
    ...unset.flatMap((name) => ["-u", name]),
    ...Object.entries(set).map((pair) => pair.join("=")),
    ...confined.argv,
  ];
  return `#!/bin/sh
# A script by its path is the client's own starter, such as a version manager's. Commands come after -c.
case $1 in /*) exec ${shellWord(bash)} "$@" ;; esac
exec ${words.map((word) => shellWord(word)).join(" ")} "$@"
`;
}

/**
 * Turns a relative path in an agent's command into the path in the user's checkout, if the step's tree lacks the file.
 * With `always` it does so anyway, since an author may have rewritten the tree's copy of the script that reviews it.
 */
function findInCheckout(
  word: string,
  cwd: string,
  home: string,
  always: boolean,
): string {
  const isPath = /[./\\]/.test(word) && !isAbsolute(word) &&
    !word.startsWith("-");
  const isWanted = isPath && (always || !kindAt(join(cwd, word)));
  return isWanted && kindAt(join(home, word)) === "file" ? join(home, word) : word;
}
