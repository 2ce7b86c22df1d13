/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// The page is built from nodes. No markup is ever parsed, so the bus's text can only be text.
import { type ComponentChildren, h } from "preact";

export type Child = ComponentChildren;

/** `html("p.note.dim", ...)`: a tag with its classes. Inside an `svg` element it makes SVG. */
export function html(selector: string, attributes: Record<string, unknown>, ...children: Child[]): Child {
  const [tag, ...classes] = selector.split(".");
  return h(tag!, { class: classes.join(" ") || undefined, ...attributes }, ...children);
}

export function section(id: string, title: string, controls: Child, ...body: Child[]): Child {
  return html("section", { id }, html("div.heading", {}, html("h2", {}, title), controls), ...body);
}

export function badge(word: string): Child {
  return html(`span.badge.${word}`, {}, word.replaceAll("_", " "));
}

export function note(...children: Child[]): Child {
  return html("p.dim", {}, ...children);
}

/** Short facts on one line. Those that are false or empty are left out. */
export function facts(...items: Child[]): Child {
  return html("p.facts", {}, items.filter(Boolean).map((item) => html("span", {}, item)));
}

export function button(text: string, onClick: () => void): Child {
  return html("button", { type: "button", onClick }, text);
}

export function select(
  name: string,
  value: string,
  options: string[][],
  choose: (value: string) => void,
): Child {
  const onChange = (event: Event) => choose((event.target as HTMLSelectElement).value);
  const choices = options.map(([value, text]) => html("option", { value, key: value }, text ?? value));
  return html("select", { "aria-label": name, value, onChange }, choices);
}

/** Where there is no room for a name, its middle goes, since names often differ only at their end. */
export function clippedName(name: string): Child {
  const chars = [...name];
  const [head, tail] = [chars.slice(0, -8).join(""), chars.slice(-8).join("")];
  return html("span.name", {}, head && html("span.clipped", {}, head), html("span", {}, tail));
}

/** "30 of 112 tasks", with a button while there are more. */
export function paging(shown: number, total: string, showMore: (() => void) | false): Child {
  return html(
    "p.paging",
    {},
    html("span.dim", {}, `${shown} of ${total}`),
    showMore && button("Show more", showMore),
  );
}
