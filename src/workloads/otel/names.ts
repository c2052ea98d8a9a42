// Names as the OpenTelemetry Operator makes them. A different name would be a different object after a takeover.

const LONGEST = 63;

/** Fills a template within 63 characters. The values are shortened, the first one first; the fixed text survives. */
export function fitted(fixed: TemplateStringsArray, ...values: string[]): string {
  let excess = fixed.join("").length + values.join("").length - LONGEST;
  let text = fixed[0] ?? "";
  for (const [i, value] of values.entries()) {
    const cut = Math.min(Math.max(excess, 0), value.length);
    excess -= cut;
    text += value.slice(0, value.length - cut) + fixed[i + 1];
  }
  return text.replace(/^[^A-Za-z\d]+|[^A-Za-z\d]+$/g, "");
}

/** As {@link fitted}, and made a DNS label. */
export function childName(fixed: TemplateStringsArray, ...values: string[]): string {
  return fitted(fixed, ...values)
    .toLowerCase()
    .replace(/[^a-z\d]/g, "-");
}

/** Whether Kubernetes takes this as the name of a container's port. */
export function isPortName(name: string): boolean {
  return name.length <= 15 && /^[a-z\d]+(-[a-z\d]+)*$/.test(name) && /[a-z]/.test(name);
}
