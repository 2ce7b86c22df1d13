// The Approve button. The page redraws as new work arrives, but the button stays with the commit that was shown
// first, until the reader asks for the new one.
import { h } from "preact";
import { useState } from "preact/hooks";
import { hrefOf } from "../address.ts";
import { type Child, html } from "../dom.ts";
import { MutationButton } from "./mutations.ts";

const shownCommits = new Map<string, string | undefined>();

/** The commit that an approval of the task is for. `latest` becomes it, unless another was shown before. */
export function noteShown(task_id: string, latest: string | undefined): string | undefined {
  if (!shownCommits.get(task_id)) shownCommits.set(task_id, latest);
  return shownCommits.get(task_id);
}

/** `inList` is for a row of "Needs you", which has no diff beside it. */
export function Approval(
  { task_id, latest, inList }: { task_id: string; latest: string | undefined; inList?: boolean },
): Child {
  const [, redraw] = useState({});
  const commit = noteShown(task_id, latest);
  const hasChanged = commit !== latest;
  const onClick = () => {
    shownCommits.set(task_id, latest);
    redraw({});
  };
  return [
    (inList || hasChanged) && html(
      "a.button",
      { href: hrefOf({ task: task_id, tab: "changes" }), onClick },
      hasChanged ? "Read the new diff" : "Read the diff",
    ),
    h(MutationButton, {
      name: "Approve",
      mutation: { call: "approve", input: { task_id, commit } },
      isMain: inList,
      key: commit,
    }),
  ];
}
