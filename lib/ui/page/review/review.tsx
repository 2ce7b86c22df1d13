// A plan's branch, read as a pull request is: the whole diff or one commit's, with comments on its lines.
import { useMemo, useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import type { Answers } from "../../reads/reads.ts";
import { replaceAddress } from "../address.ts";
import { usePage } from "../connection.ts";
import { useRead } from "../requests.tsx";
import { Select } from "../widgets/elements.tsx";
import { type Comments, ReviseForm, useComments } from "./comments.tsx";
import { Diff } from "./diff.tsx";

type Plan = Answers["plan"];
type Branch = Answers["branch"];

export function Review({ plan }: { plan: Plan }) {
  const { address: { diff }, overview, mayAct } = usePage();
  const comments = useComments(plan);
  // A user's commit changes nothing on the bus, so the branch is read at every snapshot, and anew when opened.
  const opened = useMemo(Date.now, [!diff]);
  const reading = useRead("branch", diff ? { plan: plan.name, opened } : undefined, overview.now);
  const latest = reading.isLoading ? undefined : reading.answer;
  /** The branch as it was when the user began to read. It moves only when they ask. */
  const [branch, setBranch] = useState<Branch>();
  const show = (diff?: string) => replaceAddress({ plan: plan.name, ...diff && { diff } });
  if (diff && latest && !branch) setBranch(latest);
  if (!diff && branch) setBranch(undefined);
  const hasMoved = branch && latest && latest.tip !== branch.tip;
  const goToForm = () => document.querySelector<HTMLElement>(".revise h3")?.focus();
  return (
    <section id="review">
      <div class="heading">
        <h2>Changes</h2>
        {branch && <Select label="Diff" value={diff!} options={optionsOf(branch, diff!)} onChoose={show} />}
        {mayAct && comments.written.length > 0 && (
          <button
            type="button"
            onClick={diff ? goToForm : () => show("all")}
          >
            {comments.written.length} to send
          </button>
        )}
        <button type="button" class={diff ? "" : "primary"} onClick={() => show(diff ? undefined : "all")}>
          {diff ? "Hide" : "Read the branch"}
        </button>
      </div>
      {reading.problem && <p class="problem">{reading.problem}</p>}
      {branch && <Changes plan={plan} branch={branch} comments={comments} />}
      {branch && mayAct && <ReviseForm plan={plan} comments={comments} />}
      {hasMoved && (
        <p class="moved" role="status">
          {plan.branch} has moved since you opened it. Your comments keep their lines.{" "}
          <button type="button" onClick={() => setBranch(latest)}>Show the latest</button>
        </p>
      )}
    </section>
  );
}

function optionsOf({ commits }: Branch, chosen: string): string[][] {
  const options = [["all", `The whole branch (${plural(commits.length, "commit")})`]];
  for (const { id, message, task, author } of commits) {
    options.push([id, `${id.slice(0, 7)} ${message[0] ?? ""} (${task ?? `by ${author}`})`]);
  }
  return options.some(([id]) => id === chosen) ? options : [...options, [chosen, chosen.slice(0, 7)]];
}

function Changes({ plan: { name }, branch, comments }: { plan: Plan; branch: Branch; comments: Comments }) {
  const { address: { diff }, mayAct, program } = usePage();
  const commit = branch.commits.find(({ id }) => id === diff);
  if (!commit && diff !== "all") {
    return <p class="problem">That commit is not on the branch. Choose another.</p>;
  }
  const [from, to] = commit ? [`${commit.id}^`, commit.id] : [branch.start, branch.tip];
  return (
    <>
      <p class="legend">
        {mayAct
          ? "Click a line to comment on it, or go down from a file's name with ↓ and press Enter."
          : `To comment on lines, run: ${program} ui --actions`}
      </p>
      {commit && <pre tabindex={0}>{commit.message.join("\n")}</pre>}
      <Diff
        span={{ plan: name, from, to }}
        name={commit ? `${name}-${to.slice(0, 7)}` : name}
        comments={mayAct ? comments : undefined}
        key={from + to}
      />
    </>
  );
}
