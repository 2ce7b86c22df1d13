// The buttons and forms that change the bus. A read-only page does not draw them.
import { useEffect, useMemo, useState } from "preact/hooks";
import { messageOf } from "../../../base/errors.ts";
import { SECOND } from "../../../base/time.ts";
import type { Mutation } from "../../mutations.ts";
import { hrefOf } from "../address.ts";
import { usePage } from "../connection.ts";
import { request } from "../requests.tsx";
import { Select } from "./elements.tsx";

const TIMEOUT = 30 * SECOND;

/** Sends a mutation. A retry has the same id, so the server applies it once even if a reply was lost. */
export function useMutation(mutation: Mutation) {
  const attempt = useMemo(() => ({ id: crypto.randomUUID(), isUnderWay: false }), [JSON.stringify(mutation)]);
  const [{ isBusy, problem }, setState] = useState<{ isBusy: boolean; problem?: string }>({ isBusy: false });
  useEffect(() => setState({ isBusy: false }), [mutation.call]);
  async function perform(): Promise<boolean> {
    if (attempt.isUnderWay) return false;
    attempt.isUnderWay = true;
    setState({ isBusy: true });
    const body = JSON.stringify({ id: attempt.id, ...mutation });
    const problem = await request("act", { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT) })
      .then(() => undefined, messageOf);
    if (problem === undefined) attempt.id = crypto.randomUUID();
    attempt.isUnderWay = false;
    setState({ isBusy: false, problem });
    return problem === undefined;
  }
  return { perform, isBusy, error: problem && <p class="problem" role="alert">{problem}</p> };
}

/** `question` asks for confirmation first. `primary` highlights the button. */
type ButtonProps = Mutation & { label: string; question?: string; primary?: boolean };

export function MutationButton({ label, question, primary, ...mutation }: ButtonProps) {
  const { perform, isBusy, error } = useMutation(mutation);
  // The second click of a double click is ignored, since by then Pause may have turned into Resume.
  const onClick = (event: MouseEvent) => event.detail < 2 && (!question || confirm(question)) && perform();
  return usePage().mayAct && (
    <>
      <button class={primary ? "primary" : ""} type="button" onClick={onClick} aria-disabled={isBusy}>
        {label}
      </button>
      {error}
    </>
  );
}

export function CancelButton({ task_id }: { task_id: string }) {
  return (
    <MutationButton label="Cancel task" call="cancel" input={{ task_id }} question={`Cancel ${task_id}?`} />
  );
}

/** Requeues a task, unless somebody has claimed it since the page showed it as stopped. */
export function RequeueButton({ task_id, primary }: { task_id: string; primary?: boolean }) {
  const input = { task_id, unless_claimed: true };
  return <MutationButton label="Requeue" call="requeue" input={input} primary={primary} />;
}

type AnswerProps = { task: { task_id: string; attempts: number }; isWanted: boolean };

/**
 * The form for answering a task that has stopped. A draft survives a reload, and keeps the form in view. Once the
 * task has been tried again, the draft was for an earlier question, and is set aside.
 */
export function AnswerForm({ task: { task_id, attempts }, isWanted }: AnswerProps) {
  const key = `draft ${task_id}`;
  const [draft, setDraft] = useState<{ text: string; attempts?: number }>(
    JSON.parse(sessionStorage.getItem(key) ?? '{"text": ""}'),
  );
  const text = draft.attempts === attempts ? draft.text : "";
  const { perform, isBusy, error } = useMutation({ call: "answer", input: { task_id, text, attempts } });
  const saveDraft = (typed: string) => {
    setDraft({ text: typed, attempts });
    sessionStorage.setItem(key, JSON.stringify({ text: typed, attempts }));
  };
  async function onSubmit(event: Event) {
    event.preventDefault();
    if (await perform()) saveDraft("");
  }
  return usePage().mayAct && (isWanted || text !== "") && (
    <form class="answer" onSubmit={onSubmit}>
      <textarea
        aria-label="Your answer"
        placeholder="Tell the agent how to go on"
        rows={3}
        required
        value={text}
        readOnly={isBusy}
        onInput={(event) => saveDraft(event.currentTarget.value)}
      />
      <button class="primary" type="submit" aria-disabled={isBusy}>Send answer</button>
      {error}
      {draft.text !== text && (
        <p class="message dim">
          Not sent, for an earlier question: {draft.text}{" "}
          <button class="small" type="button" onClick={() => saveDraft(draft.text)}>Use it</button>
        </p>
      )}
    </form>
  );
}

/** Moves a task to another agent's queue. It asks before it takes the task from its `holder`. */
export function MoveControl({ task_id, holder }: { task_id: string; holder?: string | null }) {
  const question = holder
    ? `${holder} is working on ${task_id}. Take it away, and discard that work?`
    : undefined;
  const { overview, mayAct } = usePage();
  const [to, setTo] = useState("");
  const input = { task_id, to, unless_claimed: !holder };
  const options = [["", "Move to…"], ...overview.agents.map(({ agent }) => [agent])];
  return mayAct && (
    <>
      <Select label="Move to" value={to} options={options} onChoose={setTo} />
      {to && <MutationButton label="Move" call="requeue" input={input} question={question} primary />}
    </>
  );
}

/** Accepts the roster as it was when this was first drawn. After a later edit, the user must say that they read it. */
export function AcceptButton({ edited_at }: { edited_at: string }) {
  const [read, setRead] = useState(edited_at);
  if (!usePage().mayAct) return null;
  if (read === edited_at) {
    return <MutationButton label="Accept" call="acceptRoster" input={{ edited_at }} primary />;
  }
  const question = "The roster was edited again. Have you read it as it is now?";
  return <button type="button" onClick={() => confirm(question) && setRead(edited_at)}>Edited again…</button>;
}

const shownCommits = new Map<string, string | undefined>();

/** The commit of a task that the user was shown. The first call for a task records it. */
export function shownCommit(task_id: string, latest: string | undefined): string | undefined {
  if (!shownCommits.get(task_id)) shownCommits.set(task_id, latest);
  return shownCommits.get(task_id);
}

/** Approves what the user has left in the folder of a task that they took over. */
export function ApproveEdits({ task_id }: { task_id: string }) {
  return <MutationButton label="Approve my edits" call="approve" input={{ task_id }} />;
}

/**
 * The Approve button. It approves the commit that the user was shown, so work that arrives later cannot be
 * approved unread. `inList` adds a link to the diff, for a row of "Needs you".
 */
export function Approval(
  { task_id, latest, inList }: { task_id: string; latest?: string; inList?: boolean },
) {
  const [, redraw] = useState({});
  const commit = shownCommit(task_id, latest);
  const hasChanged = commit !== latest;
  const showLatest = () => {
    shownCommits.set(task_id, latest);
    redraw({});
  };
  return (
    <>
      {(inList || hasChanged) && (
        <a class="button" href={hrefOf({ task: task_id, tab: "changes" })} onClick={showLatest}>
          {hasChanged ? "Read the new diff" : "Read the diff"}
        </a>
      )}
      <MutationButton
        label="Approve"
        call="approve"
        input={{ task_id, commit }}
        primary={inList}
        key={commit}
      />
    </>
  );
}
