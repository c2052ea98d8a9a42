/** Text longer than this is not worth remembering, and would make a memo's size unbounded. */
const LONGEST_KEY = 4096;

/** Remembers a pure function's results. A full memo starts afresh, which costs less than tracking use. */
export function memoize<T>(capacity: number, compute: (key: string) => T): (key: string) => T {
  const results = new Map<string, T>();
  return (key) => {
    const known = results.get(key);
    if (known !== undefined) return known;
    const result = compute(key);
    if (results.size >= capacity) results.clear();
    if (key.length <= LONGEST_KEY) results.set(key, result);
    return result;
  };
}
