// A card for each agent, and the agents' latest messages.
import { useState } from "preact/hooks";
import * as words from "../../../status/wording/display.ts";
import { hrefOf } from "../address.ts";
import { usePage } from "../connection.ts";
import { useRead } from "../requests.tsx";
import { MutationButton } from "../widgets/controls.tsx";
import { Ago, Counts, Section, TaskLink } from "../widgets/elements.tsx";

export function Agents() {
  const { agents, paused } = usePage().overview;
  const cards = agents.map((view) => <AgentCard view={view} key={view.agent} />);
  const pauseAll = paused
    ? <MutationButton label="Resume all" call="resume" input={{}} />
    : <MutationButton label="Pause all" call="pause" input={{}} />;
  return (
    <Section id="agents" title="Agents" control={agents.length > 0 && pauseAll}>
      {agents.length > 0 ? <ul class="cards">{cards}</ul> : <p class="dim">No agent is known yet.</p>}
    </Section>
  );
}

function AgentCard({ view }: { view: words.AgentView }) {
  const { now } = usePage();
  const { agent, run, holding } = view;
  const presence = words.presenceWord(view);
  const seen = view.status === "asleep" && `seen ${words.relative(view.last_seen, now)}`;
  const remarks = [view.model, seen, ...words.doings(view, now)].filter(Boolean);
  const stopQuestion = `Stop ${agent}'s runs, and pause it?`;
  // A plan's task shows no lease or attempt number, because plans count rounds.
  const claims = holding.map((claim) => (
    <p key={claim.task_id}>
      <TaskLink id={claim.task_id} />{" "}
      {claim.task_id !== run?.task_id && <span class="dim">{words.leaseOf(claim, now)}</span>}
    </p>
  ));
  return (
    <li>
      <div class="heading">
        <h3>{agent}</h3>
        <span class={`dot ${presence}`}>{presence}</span>
      </div>
      <p>
        <Counts of={view.queue} />
      </p>
      {claims}
      {remarks.length > 0 && <p class="dim">{remarks.join(" · ")}</p>}
      <div class="controls">
        {run && <a class="button" href={hrefOf({ run: run.id })}>Transcript</a>}
        {view.paused || view.backoff_until || view.limit
          ? <MutationButton label="Resume" call="resume" input={{ agent }} />
          : <MutationButton label="Pause" call="pause" input={{ agent }} />}
        {run && <MutationButton label="Stop" call="stop" input={{ agent }} question={stopQuestion} />}
      </div>
    </li>
  );
}

type Message = NonNullable<words.Overview["activity"]>["messages"][number];

function MessageRow({ author, recipient, topic, at, seq, message, is_cut }: Message) {
  const [wantsAll, setWantsAll] = useState(false);
  const { answer, problem } = useRead("message", wantsAll ? { seq, to: recipient ?? undefined } : undefined);
  return (
    <li>
      <span class="grows">
        <b>{author}</b> <span class="dim">→ {recipient ?? `#${topic}`}</span>
      </span>
      <Ago time={at} />
      <p class="message">{answer ?? message}</p>
      {is_cut && !wantsAll && <button type="button" onClick={() => setWantsAll(true)}>Show all</button>}
      {problem && <p class="problem">{problem}</p>}
    </li>
  );
}

export function Messages() {
  const rows = usePage().overview.activity!.messages
    .map((message) => <MessageRow {...message} key={`${message.recipient} ${message.seq}`} />);
  return rows.length > 0 && (
    <Section id="messages" title="Latest messages">
      <ul class="rows scrolls" tabindex={0}>{rows}</ul>
    </Section>
  );
}
