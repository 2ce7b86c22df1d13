import { runAlertCommand } from "../../status/alerts/alert-command.ts";
import { findProject, type Surroundings } from "../../project/project.ts";
import { readRoster } from "../../project/roster-file.ts";
import { failure, type Finding, ok } from "./finding.ts";

/** For `doctor --alert`. */
export async function sendTestAlert(surroundings: Surroundings): Promise<Finding> {
  const { env, program } = surroundings;
  const { rosterPath } = findProject(surroundings);
  // The roster's own check says what is wrong with it.
  const roster = rosterPath === undefined ? undefined : await readRoster(rosterPath).catch(() => undefined);
  if (!roster?.alert) {
    return failure(
      "roster",
      "there is no usable alert",
      'Add to the roster: "alert": {"command": ["PROGRAM"]}',
    );
  }
  const error = await runAlertCommand(roster, env, {
    kind: "test",
    task_id: null,
    agent: null,
    problem: "This is a test of iab's alerts",
    next: `${program} status`,
  });
  return error === undefined
    ? ok("roster", "the alert's command took a test alert")
    : failure("roster", `the test alert was not sent: ${error}`, `Correct alert.command in ${roster.path}.`);
}
