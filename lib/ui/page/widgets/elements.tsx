// Small elements that are used all over the page.
import type { ComponentChildren } from "preact";
import * as words from "../../../status/wording/display.ts";
import { hrefOf } from "../address.ts";
import { usePage } from "../connection.ts";

type SectionProps = { id: string; title: string; control?: ComponentChildren; children: ComponentChildren };

export function Section({ id, title, control, children }: SectionProps) {
  return (
    <section id={id}>
      <div class="heading">
        <h2>{title}</h2>
        {control}
      </div>
      {children}
    </section>
  );
}

/** A state or an outcome, in the colour that tones.css gives it. */
export function Badge({ word }: { word: string }) {
  return <span class={`badge ${word}`}>{word.replaceAll("_", " ")}</span>;
}

export function TaskLink({ id, text = id }: { id: string; text?: string }) {
  return <a class="id" href={hrefOf({ task: id })}>{text}</a>;
}

export function TaskLinks({ title, ids }: { title: string; ids: string[] }) {
  return ids.length > 0 && <p class="dim">{title}{ids.map((id) => [" ", <TaskLink id={id} key={id} />])}</p>;
}

type RemarksProps = { title: string; tone: string; lines: string[]; children?: ComponentChildren };

/** Lines under a heading, or nothing if there are none. */
export function Remarks({ title, tone, lines, children }: RemarksProps) {
  return lines.length > 0 && (
    <div class={`step ${tone}`}>
      <h3>{title}</h3>
      {lines.map((line) => <p key={line}>{line}</p>)}
      {children}
    </div>
  );
}

export function Ago({ time }: { time: string }) {
  return <time class="dim" datetime={time}>{words.relative(time, usePage().now)}</time>;
}

/** The number of tasks in each state that has any. */
export function Counts({ of }: { of: words.Overview["totals"] }) {
  const counts = Object.entries(of).filter(([, amount]) => amount > 0).map(([state, amount]) => (
    <span class={state} key={state}>
      <b>{words.count(amount)}</b> {state}
    </span>
  ));
  return counts.length > 0 && <span class="counts">{counts}</span>;
}

/** Each option is a value and its label, or only a value. */
type SelectProps = { label: string; value: string; options: string[][]; onChoose(value: string): void };

export function Select({ label, value, options, onChoose }: SelectProps) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
      {options.map(([value, text]) => <option value={value} key={value}>{text ?? value}</option>)}
    </select>
  );
}

/** A name that loses its middle when it does not fit, since names often differ only at their end. */
export function ClippedName({ name }: { name: string }) {
  const chars = [...name];
  return (
    <span class="name">
      {chars.length > 8 && <span class="clipped">{chars.slice(0, -8).join("")}</span>}
      <span>{chars.slice(-8).join("")}</span>
    </span>
  );
}

type PagingProps = { shown: number; total: number; unit?: string; onMore(): void };

/** "30 of 112", with a button if there is more to show. */
export function Paging({ shown, total, unit, onMore }: PagingProps) {
  return (
    <p class="paging">
      <span class="dim">{shown} of {words.count(total)}{unit && ` ${unit}`}</span>
      {shown < total && <button type="button" onClick={onMore}>Show more</button>}
    </p>
  );
}
