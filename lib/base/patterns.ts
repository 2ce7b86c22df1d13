/** Whether a pattern such as `claude@*` covers an agent. A bare name counts as having an empty workspace too. */
export function patternCovers(pattern: string, name: string): boolean {
  return globMatches(pattern, name) || (!name.includes("@") && globMatches(pattern, `${name}@`));
}

/** No regular expression: one made from a user's stars can backtrack for hours under the write lock. */
export function globMatches(glob: string, text: string): boolean {
  let [g, t, star, resume] = [0, 0, -1, 0];
  while (t < text.length) {
    if (glob[g] === "*") [star, resume] = [g++, t];
    else if (glob[g] === "?" || glob[g] === text[t]) [g, t] = [g + 1, t + 1];
    else if (star >= 0) [g, t] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(glob.slice(g));
}
