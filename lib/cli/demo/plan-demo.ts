// The demo: a real plan in a real repository.
import type { JournalEvent } from "../../bus/journal.ts";
import type { Bus } from "../../bus/client.ts";
import type { Session } from "../../connect/session.ts";
import { runGit } from "../../git/git.ts";
import { reportOf } from "../../plans/report.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";
import { EXACT_TIMES } from "../../bus/wording/phrases.ts";
import { describeStep } from "../../plans/wording.ts";
import { say } from "../output.ts";
import { planView } from "../views/plan.ts";
import { canvasFor, draw } from "../views/screen.ts";
import { PLAN_NAME, PLAN_TEXT, planProject } from "./plan-script.ts";
import { type Demo, demoFailed, GIVE_UP_AFTER, sayAt, startIab } from "./stage.ts";

export function planDemo(git: string): Demo {
  return {
    taskCount: PLAN_TEXT.split("## Task").length - 1,
    files: planProject,
    async play(session, interruption) {
      const { cwd, env } = session.surroundings;
      const settings = ["user.name=iab", "user.email=iab@localhost", "commit.gpgSign=false"];
      const identity = settings.flatMap((setting) => ["-c", setting]);
      const inProject = async (...args: string[]) =>
        String((await runGit(git, [...identity, ...args], { cwd, env: withoutGitLocation(env) })).output)
          .trimEnd();
      for (const args of [["init"], ["add", "--force", "."], ["commit", "-m", "Start the shop"]]) {
        await inProject(...args);
      }
      say(`$ cat ${PLAN_NAME}.md\n${PLAN_TEXT}\n$ iab plan run ${PLAN_NAME}.md`);
      await runAndWatch(session, interruption);
      if (interruption.aborted) return;
      const report = await reportOf(session, PLAN_NAME);
      if (report.state !== "done") throw demoFailed("did not finish");
      draw([[], ...planView(report, canvasFor("iab"))]);
      const log = await inProject("log", "--format=%h %s", report.branch, "--");
      say(`\n$ git log --oneline ${report.branch}\n${log}`);
    },
  };
}

async function runAndWatch({ bus, surroundings }: Session, interruption: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  const { child, ended } = startIab(surroundings, "plan", "run", `${PLAN_NAME}.md`);
  const over = new AbortController();
  const stop = AbortSignal.any([interruption, over.signal, AbortSignal.timeout(GIVE_UP_AFTER)]);
  const gone = ended.finally(() => over.abort());
  try {
    for (let [seq, isLast] = [0, false]; !isLast && !interruption.aborted;) {
      isLast = stop.aborted;
      const query = { since_seq: seq, limit: 1000, timeout_seconds: isLast ? 0 : 1 };
      for (const event of (await bus.call("waitEvents", query, stop)).items) {
        seq = event.seq;
        const line = await narrate(bus, event);
        if (line) sayAt(event, startedAt, event.task_id?.slice(PLAN_NAME.length + 1) ?? "branch", line);
      }
    }
  } finally {
    // On this signal it stops its steps, and waits for them.
    if (!over.signal.aborted) child.kill("SIGINT");
    await gone;
  }
}

async function narrate(bus: Bus, { event, data, task_id }: JournalEvent): Promise<string | undefined> {
  if (event !== "step") return undefined;
  if (data?.phase === "start" && data.kind === "work") return `${data.agent} starts round ${data.round}`;
  if (data?.phase !== "end") return undefined;
  const { agent, outcome, run } = data;
  if (!task_id) return `final ${data.kind}: ${describeStep(data, EXACT_TIMES)}`;
  const { text, evidence, proof } = (await bus.call("planSteps", { task_id })).find((step) =>
    step.run === run
  )!;
  const [said] = (text ?? "").split("\n");
  if (evidence?.old_tests === "changed") {
    // The last line has only the exit code.
    return `it edited a test. iab runs the old one, and it fails: ${evidence.failure!.split("\n").at(-2)}`;
  }
  if (outcome === "rejected") return `${agent} approves without accepting the edit, so the task goes back`;
  if (proof?.fails) return `${agent} says: "${said}" Its new test fails, which proves it`;
  if (outcome === "finished") return `${agent} says: "${said}"`;
  if (outcome === "failed") return `iab runs the tests itself, and they fail: ${said}`;
  if (outcome === "conflict") return `conflicts with the branch in ${said}, so it goes back to an author`;
  if (outcome === "limited") return `${agent} hits its usage limit; its edits are kept for the next agent`;
  return describeStep(data, EXACT_TIMES);
}
