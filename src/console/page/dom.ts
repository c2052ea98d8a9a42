// Everything on the page is built from nodes, never from markup, so that a name or a message can only be text.

export type Content = Node | string;

function filled<E extends Element>(
  element: E,
  attributes: Record<string, string | number>,
  children: readonly Content[],
): E {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function html(tag: string, attributes: Record<string, string | number>, ...children: Content[]): HTMLElement {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Content[]): SVGElement {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function faint(text: string): HTMLElement {
  return html("p", { class: "faint" }, text);
}

export function table(
  headings: readonly string[],
  rows: readonly (readonly (Content | Content[])[])[],
  ifEmpty: string,
): HTMLElement {
  if (rows.length === 0) return faint(ifEmpty);
  const head = html("tr", {}, ...headings.map((heading) => html("th", {}, heading)));
  const body = rows.map((cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, ...[cell].flat()))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...body));
}

export function show(id: string, ...content: Content[]): void {
  document.getElementById(id)?.replaceChildren(...content);
}
