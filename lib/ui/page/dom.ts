/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// Building the page from nodes. No markup is ever parsed, so the bus's text can only be text.

export type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number>;

/** `html("p.note.dim", ...)`: a tag with its classes. */
export function html(selector: string, attributes: Attributes, ...children: Child[]): Element {
  return element("http://www.w3.org/1999/xhtml", selector, attributes, children);
}

export function svg(selector: string, attributes: Attributes, ...children: Child[]): Element {
  return element("http://www.w3.org/2000/svg", selector, attributes, children);
}

export function byId<Found extends HTMLElement>(id: string): Found {
  return document.getElementById(id) as Found;
}

/** Changes only what differs, so that scrolling, a selection and the keyboard's place survive an update. */
export function show(id: string, ...children: Child[]): void {
  const target = byId(id);
  const focused = target.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  patchChildren(target, html("div", {}, children));
  if (!focused || document.activeElement?.getAttribute("href") === focused) return;
  const links = [...target.querySelectorAll<HTMLElement>("a")];
  links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

export function taskHref(id: string): string {
  return `#${new URLSearchParams({ task: id })}`;
}

export function taskLink(id: string): Element {
  return html("a.id", { href: taskHref(id) }, id);
}

export function badge(word: string): Element {
  return html(`span.badge.${word}`, {}, word);
}

export function note(...children: Child[]): Element {
  return html("p.dim", {}, children);
}

export function commandLine(command: string): Element {
  return html("code.command", {}, command);
}

function element(namespace: string, selector: string, attributes: Attributes, children: Child[]): Element {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS(namespace, tag!);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...flatten(children));
  return node;
}

function flatten(child: Child): (Node | string)[] {
  return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

function patchChildren(shown: Element, wanted: Element): void {
  const [before, after] = [[...shown.childNodes], [...wanted.childNodes]];
  for (const surplus of before.slice(after.length)) surplus.remove();
  after.forEach((node, index) => {
    const old = before[index];
    if (!old) return shown.append(node);
    if (old.isEqualNode(node)) return;
    if (!(old instanceof Element && node instanceof Element) || old.tagName !== node.tagName) {
      return old.replaceWith(node);
    }
    for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of node.attributes) old.setAttribute(name, value);
    patchChildren(old, node);
  });
}
