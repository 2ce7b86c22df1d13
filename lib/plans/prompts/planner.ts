// What the agent that drafts a plan is told.
import type { AgentLaunch, Step } from "../steps/step.ts";
import { describeGuides, UNATTENDED } from "./sections.ts";
import { bullets, fenced, inCode, paragraphs } from "./text.ts";

export interface Brief {
  goal: string;
  /** The planners' questions so far, with what the user said. */
  answers: { question?: string; answer: string }[];
  /** The last draft, and why it could not be read. */
  refused?: { message: string; error: string };
}

const EXAMPLE = `What every task has to know.

## Task api: Add GET /orders
after: none

What to change and where. Done when: what a test or a reviewer can observe.`;

export function plannerPrompt(
  step: Step,
  { goal, answers, refused }: Brief,
  { mayRun }: AgentLaunch,
): string {
  const { context, config, tree } = step;
  return paragraphs(
    `You are ${context.agent}. Read the repository in ${tree.cwd}, and write a plan for the goal below. ` +
      "Other agents will carry it out, and each sees only its own task and the text above the first task.",
    UNATTENDED,
    "# The goal",
    goal,
    ...answers.flatMap(({ question, answer }) => [
      question && `The user was asked:\n${fenced(question)}`,
      `The user says:\n\n${answer}`,
    ]),
    refused && `# The last draft\n\n${fenced(refused.message)}`,
    refused && `It could not be read. Mend this, and give the whole plan again:\n${fenced(refused.error)}`,
    "# How to plan",
    bullets(
      describeGuides(step),
      mayRun,
      "Each task becomes one commit, which is tested and reviewed alone. Give it its own tests, and say what counts as done.",
      config.verify && `After each task this has to pass: ${inCode(config.verify)}`,
      "Each task costs two paid runs or more, so use as few as will do. One may be enough.",
      '"after" names the tasks whose work a task needs or whose lines it changes, or says "none". The others run side by side.',
      "Write no front matter and no other key. Plan nothing for commits, branches or reviews, which iab sees to.",
      "Your edits are dropped. Use no iab command or tool.",
      'If only the user can settle something that decides the plan, begin your final message with "QUESTION: " and ask it.',
    ),
    `Otherwise your final message is the plan and nothing else, in this form:\n${
      fenced(EXAMPLE, "markdown")
    }`,
  );
}
