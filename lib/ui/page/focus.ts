// Keeps the keyboard's place when the element that has the focus is removed, as a button is once it has done its job.

/** The focus goes to the row that took the element's place, or else to the nearest element that was around it. */
export function keepFocus(): void {
  let path: { element: Element; parent: HTMLElement; index: number }[] = [];
  let pathInPage = path;
  addEventListener("focusin", (event) => {
    const elements = event.composedPath().filter((node) =>
      node instanceof Element && node.matches("body > * *")
    ) as Element[];
    path = elements.map((element) => {
      const parent = element.parentElement!;
      return { element, parent, index: [...parent.children].indexOf(element) };
    });
    // The link that opened the drawer may be gone by the time it closes.
    if ((event.target as Element).closest("dialog")) path.push(...pathInPage);
    else pathInPage = path;
  });
  new MutationObserver(() => {
    if (path[0]?.element.isConnected !== false || document.activeElement !== document.body) return;
    for (const { element, parent, index } of path) {
      // Never another button, which a second press of Enter would set off.
      const row = element.matches("li, section") && (parent.children[index] ?? parent.lastElementChild);
      const heir = (row || parent) as HTMLElement;
      if (!heir.hasAttribute("tabindex")) heir.tabIndex = -1;
      heir.focus({ preventScroll: true });
      if (document.activeElement === heir) return;
    }
  }).observe(document.body, { childList: true, subtree: true });
}
