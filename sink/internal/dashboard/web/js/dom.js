// Describes elements, and brings the page into line with a description. Only what
// differs is touched, so focus, scroll, selection and typing outlast a refresh.
// Nothing here parses HTML: a string only ever becomes a text node or an attribute.

const svgTags = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Props>} */
const propsOf = new WeakMap();

/**
 * An absent child keeps its place as empty text, so that its siblings keep theirs.
 * @param {string} selector a tag and its classes, as in `a.button.primary`
 * @param {Props} [props]
 * @param {...(Child | Child[])} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const className = [...classes, props.class].filter(Boolean).join(" ") || undefined;
  return { tag, props: { ...props, class: className }, children: children.flat().map((child) => child || "") };
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, children) {
  const focused = document.activeElement;
  patchChildren(parent, children.map((child) => child || ""));
  // A row that moves loses its focus.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * Control characters and direction overrides are spelled out instead of obeyed.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (char) => `\\u${char.codePointAt(0)?.toString(16).padStart(4, "0")}`);
}

/**
 * @param {Element} parent
 * @param {(View | string)[]} children
 */
function patchChildren(parent, children) {
  const identity = (/** @type {string} */ tag, /** @type {Props | undefined} */ props, /** @type {number} */ place) =>
    props?.key === undefined ? `${tag} at ${place}` : `${tag} keyed ${props.key}`;
  const spare = new Map([...parent.childNodes].map((node, place) => [identity(node.nodeName.toLowerCase(), propsOf.get(node), place), node]));
  const nodes = children.map((child, place) => {
    const wanted = typeof child === "string" ? identity("#text", undefined, place) : identity(child.tag, child.props, place);
    const existing = spare.get(wanted);
    spare.delete(wanted);
    return typeof child === "string" ? patchText(existing, visible(child)) : patchElement(existing, child);
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {ChildNode | undefined} existing
 * @param {string} text
 * @returns {ChildNode}
 */
function patchText(existing, text) {
  if (!existing) return document.createTextNode(text);
  if (existing.nodeValue !== text) existing.nodeValue = text;
  return existing;
}

/**
 * @param {ChildNode | undefined} existing
 * @param {View} view
 */
function patchElement(existing, { tag, props, children }) {
  const element = existing instanceof HTMLElement || existing instanceof SVGElement ? existing : create(tag);
  const before = propsOf.get(element) ?? {};
  // A view that is given again, as the same object, has not changed.
  if (before === props) return element;
  propsOf.set(element, props);
  // A select takes its value only once it has its options.
  patchChildren(element, children);
  for (const name in { ...before, ...props }) {
    if (name !== "key" && props[name] !== before[name]) setProp(element, name, props[name], before[name]);
  }
  return element;
}

/** @param {string} tag */
function create(tag) {
  return svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {Props[string]} value
 * @param {Props[string]} before
 */
function setProp(element, name, value, before) {
  if (typeof value === "function" || typeof before === "function") {
    if (typeof before === "function") element.removeEventListener(name, before);
    if (typeof value === "function") element.addEventListener(name, value);
  } else if (name.startsWith("--")) {
    element.style.setProperty(name, String(value ?? ""));
  } else if (name === "value" && (element instanceof HTMLInputElement || element instanceof HTMLSelectElement)) {
    if (element.value !== value) element.value = String(value ?? "");
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @param {string} id of an element in page.html, or one that is always rendered */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}
