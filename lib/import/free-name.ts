/** Leaves room for a number within the 128 characters of an id. */
const LONGEST_STEM = 120;

/** The first of `stem`, `stem-2`, `stem-3` and so on that is not taken. */
export async function firstFree(
  stem: string,
  isTaken: (name: string) => boolean | Promise<boolean>,
): Promise<string> {
  const short = [...stem].slice(0, LONGEST_STEM).join("");
  for (let number = 1;; number++) {
    const name = number === 1 ? short : `${short}-${number}`;
    if (!await isTaken(name)) return name;
  }
}
