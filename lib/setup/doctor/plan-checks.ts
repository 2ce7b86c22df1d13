// Whether plans could run here. Nothing is run but git and a trial of the sandbox.
import { dirname } from "node:path";
import { ProblemError } from "../../base/errors.ts";
import { quoted } from "../../base/words.ts";
import type { Session } from "../../connect/session.ts";
import { findGit } from "../../git/git.ts";
import { programsIn } from "../../plans/file/checks.ts";
import { rosterSettings } from "../../plans/file/resolve.ts";
import { findProgram } from "../../project/programs.ts";
import { mainWorkTree } from "../../project/project.ts";
import type { Roster } from "../../project/roster.ts";
import { findSandbox } from "../../runner/sandbox.ts";
import { type Area, failure, type Finding, fromProblem, ok, warning } from "./finding.ts";

export async function checkPlans(session: Session): Promise<Finding[]> {
  const { env, cwd } = session.surroundings;
  const roster = session.roster!;
  if (!mayRunPlans(roster)) return [];
  const findings: Finding[] = [];
  const settings = rosterSettings(roster, (message) => {
    findings.push(warning("plans", message.replace(/\.$/, ""), "Remove it, or correct its name."));
  });
  // Plans are optional, so a missing git is an error only for a roster that sets them up.
  const level = roster.plans === undefined ? "warning" : "error";
  findings.push(
    await findGit(env, cwd).then(
      (git) => ok("plans", `they use ${git}`),
      (error) =>
        error instanceof ProblemError ? fromProblem(level, "plans", error.problem) : Promise.reject(error),
    ),
  );
  for (const key of ["setup", "verify"] as const) {
    const command = settings[key];
    if (!command) continue;
    const missing = programsIn(command).filter((program) => !findProgram(program, env, dirname(roster.path)));
    findings.push(
      missing.length === 0 ? ok("plans", `${key} is ${quoted(command)}`) : failure(
        "plans",
        `${key} starts ${missing.join(" and ")}, which was not found on PATH`,
        `Install it, or correct plans.${key} in ${roster.path}.`,
      ),
    );
  }
  if (settings.sandbox === "off") return [...findings, ok("plans", "their sandbox is turned off")];
  const { sandbox, problem } = findSandbox(env);
  return [
    ...findings,
    sandbox
      ? ok("plans", `setup and verify run in ${sandbox.name}, which works`)
      : fromProblem("warning", "plans", {
        ...problem,
        cause: `setup and verify get no sandbox, since ${problem!.cause}`,
      }),
  ];
}

function mayRunPlans(roster: Roster): boolean {
  return roster.plans !== undefined || !!mainWorkTree(dirname(roster.path));
}

/** A warning about something that plans do not mind, which is only a remark where they can run. */
export function outsidePlans(
  { roster }: Pick<Session, "roster">,
  area: Area,
  message: string,
  fix: string,
): Finding {
  return roster && mayRunPlans(roster)
    ? ok(area, `${message}. Plans do not mind. For other work: ${fix.replace(/^Run: |\.$/g, "")}`)
    : warning(area, message, fix);
}
