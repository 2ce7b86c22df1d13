// What a reader should know before a diff: the evidence, the reviewers' notes, and what was left out.
import { describeEvidence, describeLeftOut } from "../../../plans/wording.ts";
import type { Answers } from "../../reads/reads.ts";
import { Remarks } from "../widgets/elements.tsx";
import { Command, Output } from "../widgets/text.tsx";

const MOST_LEFT_OUT_PATHS = 50;

type Task = Answers["plan"]["tasks"][number];

/** With `named`, each line begins with its task's id. */
export function Findings({ tasks, named }: { tasks: Task[]; named?: boolean }) {
  const linesOf = (read: (task: Task) => string[], some = tasks) =>
    some.flatMap((task) => read(task).map((line) => named ? `${task.id}: ${line}` : line));
  const changed = tasks.filter(({ evidence }) => evidence.old_tests === "changed");
  const others = tasks.filter((task) => !changed.includes(task));
  const evidence = (task: Task) => [describeEvidence(task.evidence).join("; ")].filter(Boolean);
  const leftOut = (task: Task) => describeLeftOut(task.left_out_reasons, MOST_LEFT_OUT_PATHS);
  return (
    <>
      {changed.map((task) => (
        <Remarks title="Changed tests" tone="tests_changed" lines={linesOf(evidence, [task])} key={task.id}>
          <Output text={task.evidence.failure} />
        </Remarks>
      ))}
      <Remarks title="Evidence" tone="plain" lines={linesOf(evidence, others)} />
      <Remarks
        title="Tests that proved a reviewer's finding"
        tone="passed"
        lines={linesOf((task) => task.proofs)}
      />
      <Remarks
        title="Tests that did not reproduce a finding, and were dropped"
        tone="plain"
        lines={linesOf((task) => task.unproved)}
      />
      <Remarks title="Reviewers' notes" tone="plain" lines={linesOf((task) => task.notes)} />
      <Remarks
        title="Refused to an agent; the plan's allow permits more"
        tone="refused"
        lines={linesOf((task) => task.refused)}
      />
      <Remarks title="Written by an agent, and left out" tone="left-out" lines={linesOf(leftOut)}>
        {tasks.map(({ id, recover }) => recover && <Command text={recover} key={id} />)}
      </Remarks>
    </>
  );
}
