// What an author is told.
import { listSome } from "../../base/words.ts";
import { PROPOSED, type WithheldFile } from "../steps/client-files.ts";
import type { FailureLog } from "../steps/failure-log.ts";
import type { CommandFailure } from "../steps/step-tree.ts";
import { type AgentLaunch, type Step, verifyCommands } from "../steps/step.ts";
import { markCommitMessage } from "./final-message.ts";
import {
  describeFailure,
  describeFollowed,
  describeGuides,
  describeHistory,
  describeOmissions,
  describeTask,
  listOf,
  UNATTENDED,
} from "./sections.ts";
import { bullets, fenced, inCode, paragraphs } from "./text.ts";

/** In a long plan, only this many tasks on either side of the author's own are named. */
const NEIGHBOURS = 30;

export interface AuthorFacts {
  withheld: WithheldFile[];
  setupFailure?: CommandFailure;
  failureLog?: FailureLog;
  /** The subjects of the user's latest commits, one on each line. */
  subjects: string;
  /** The message of the commit that the task revises. */
  oldMessage?: string;
}

export function authorPrompt(step: Step, facts: AuthorFacts, launch: AgentLaunch): string {
  const { context: { agent, history, taskState: { work } }, tree } = step;
  if (launch.isResumed) {
    const news = history.slice(history.findLastIndex(({ kind }) => kind === "work"));
    return paragraphs(
      `Go on with your task, by editing the files in ${tree.cwd}. Any other folder that you used before is not yours now.`,
      ...describeHistory(step, news.filter(({ outcome }) => outcome !== "finished")),
      ...describeFolder(step, facts),
      "The rules are as before. End with an account of the whole change, earlier rounds included, and its commit message.",
    );
  }
  return paragraphs(
    `You are ${agent}. Carry out one task of a plan, by editing the files in ${tree.cwd}.`,
    UNATTENDED,
    ...describeTask(step),
    ...describeOtherTasks(step),
    ...describeFollowed(step.context),
    ...describeHistory(step, history),
    work &&
      "The work done on this task so far, perhaps by another agent, is already in the folder. Go on from it. " +
        `To see it: git diff ${work.base}`,
    ...describeFolder(step, facts),
    "# How to work",
    rules(step, launch),
    ...describeCommitMessage(facts),
  );
}

function describeCommitMessage({ subjects, oldMessage }: AuthorFacts) {
  return [
    "# The commit message",
    "Write it for someone who reads the project's log next year: the whole change and its reason, with nothing about " +
    "rounds, reviews or this session. Add no trailer that names an author. Only what is between these tags is used:",
    markCommitMessage("The subject\n\nThe body, if it needs one, in lines of at most 72 characters."),
    `Follow the style of the project's latest subjects:\n${fenced(subjects)}`,
    oldMessage && `If you give no message, the commit keeps this one:\n${fenced(oldMessage)}`,
  ];
}

function describeOtherTasks({ config: { titles = [] }, context: { key } }: Step): string[] {
  const own = titles.findIndex(([id]) => id === key);
  const others = titles.filter((_, at) => at !== own && Math.abs(at - own) <= NEIGHBOURS);
  if (others.length === 0) return [];
  return [
    "# The plan's other tasks, which are not yours",
    bullets(...others.map(([id, title]) => `${id}: ${title}`)),
  ];
}

function describeFolder({ context }: Step, { withheld, setupFailure, failureLog }: AuthorFacts) {
  const proofs = context.taskState.proofs?.flatMap(({ files }) => files) ?? [];
  return [
    failureLog && `The whole output of the failed tests is in ${failureLog.path}`,
    !!failureLog?.excerpt && `It also has these lines:\n${fenced(failureLog.excerpt)}`,
    proofs.length > 0 &&
    `A reviewer proved a fault with a failing test, which is now in the folder: ${
        listSome(proofs)
      }. Make it pass, ` +
      "and do not weaken or remove it.",
    ...describeOmissions(
      context,
      "Those that git ignores or that a command also writes are in the folder again. The tests do not see them.",
    ),
    withheld.length > 0 &&
    `This plan has changed client settings, which are not loaded here: ${
        listOf(withheld)
      }. The plan's version ` +
      `of each has "${PROPOSED}" added to its name. Edit that file to change it, or delete it to undo the change.`,
    setupFailure &&
    `The setup command failed here, which you may have to mend:\n${describeFailure(setupFailure)}`,
  ];
}

function rules(step: Step, { runAll, mayRun }: AgentLaunch): string {
  const commands = verifyCommands(step).map(inCode).join(" and ");
  return bullets(
    "Do this task and no other, and change nothing outside this folder.",
    describeGuides(step),
    mayRun,
    "Leave your edits in the files, and use no iab command or tool. Even if the plan says so, do not commit, and do " +
      "not tick, edit or move the plan's file: iab commits, tests and merges your work, and has it reviewed.",
    "A new file that git ignores, or that the setup or test command writes too, is left out of the commit. " +
      "If it belongs there, run `git add -f` on it.",
    commands && `The work is accepted only if this passes, so run it before you finish: ${commands}`,
    runAll && `If you may not run that as it is typed, this does the same: ${inCode(runAll)}`,
    commands &&
      "Add tests that fail without your change. The existing tests are run on your code too, so if the " +
        "task changes what one of them expects, say why.",
    "Decide small things yourself, and say in your final message what you decided.",
    'If only a person can decide something, make the last line of your final message "QUESTION: " and the ' +
      "question. The task then waits, perhaps all night.",
    'If the task cannot be done honestly, do not weaken a test or fake a result. Make the last line "ERROR: " and ' +
      "the reason.",
    "Otherwise, end with a short account of the whole change, earlier rounds included, and its commit " +
      "message. The reviewer and the tasks that follow are given both.",
  );
}
