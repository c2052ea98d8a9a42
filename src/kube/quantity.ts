const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/** From 10⁻⁹ upwards, in steps of a thousand. */
const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const FORM = /^([+-]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE])?)$/;
const NANOS = 1_000_000_000n;

interface Parsed {
  readonly nanos: bigint;
  readonly style: "binary" | "decimal" | "exponent";
}

function parse(quantity: string | number): Parsed | undefined {
  const match = FORM.exec(String(quantity));
  if (!match) return undefined;
  const [, sign, whole, fraction = "", exponent, suffix = ""] = match;
  const binary = Math.max(BINARY.indexOf(suffix), 0);
  const written = exponent ? Number(exponent) + 9 : 3 * DECIMAL.indexOf(binary ? "" : suffix);
  const power = written - fraction.length;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary);
  const scale = 10n ** BigInt(Math.abs(power));
  const nanos = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const decimal = exponent ? "exponent" : "decimal";
  return { nanos: sign === "-" ? -nanos : nanos, style: binary ? "binary" : decimal };
}

/** The number that a quantity such as `500m` or `4Mi` stands for; undefined if it is not one. */
export function parseQuantity(quantity: string | number): number | undefined {
  const parsed = parse(quantity);
  return parsed && Number(parsed.nanos) / 1e9;
}

function reduce(value: bigint, base: bigint, limit: number): [rest: bigint, steps: number] {
  let [rest, steps] = [value, 0];
  while (steps < limit && rest % base === 0n) [rest, steps] = [rest / base, steps + 1];
  return [rest, steps];
}

/** The spelling that the API server stores: `0.5` as `500m`, `2048Mi` as `2Gi`. Other text is returned as it is. */
export function canonicalQuantity(quantity: string | number): string {
  const parsed = parse(quantity);
  if (!parsed) return String(quantity);
  const { nanos, style } = parsed;
  if (nanos === 0n) return "0";
  if (style === "binary" && nanos % NANOS === 0n && (nanos < 0n ? -nanos : nanos) >= 1024n * NANOS) {
    const [rest, steps] = reduce(nanos / NANOS, 1024n, BINARY.length - 1);
    return `${rest}${BINARY[steps]}`;
  }
  const [rest, steps] = reduce(nanos, 1000n, DECIMAL.length - 1);
  return style === "exponent" && steps !== 3 ? `${rest}e${3 * steps - 9}` : `${rest}${DECIMAL[steps]}`;
}
