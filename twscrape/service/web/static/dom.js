// Builds and updates elements. Text only ever becomes a text node, so nothing that was scraped is read as markup.

/** el("p.note", {title: "…"}, "text", child). The attributes are optional, and null or false is left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== false) setAttribute(node, name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** Changes only what differs, so that focus, a selection and a half-made click survive each second's redraw. */
export function draw(parent, ...children) {
  const wanted = el("", children);
  reconcile(parent, [...wanted.childNodes]);
}

function reconcile(parent, wanted) {
  wanted.forEach((fresh, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(fresh);
    // A button that now does something else must not inherit the click that has begun on it.
    else if (old.nodeName !== fresh.nodeName || old.dataset?.control !== fresh.dataset?.control) old.replaceWith(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old.nodeType === Node.TEXT_NODE) old.data = fresh.data;
    else {
      for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const {name, value} of fresh.attributes) setAttribute(old, name, value);
      reconcile(old, [...fresh.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function setAttribute(node, name, value) {
  // The page's security policy forbids the attribute, but not the property.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

function present(children) {
  return children.flat(Infinity).filter(child => child !== null && child !== undefined && child !== false);
}

export const number = value => Math.round(value).toLocaleString("en");
export const rate = value => (value < 100 ? value.toFixed(1) : number(value));
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounds to all or nothing. */
export function percent(share) {
  return `${share === 0 || share === 1 ? share * 100 : Math.min(Math.max(Math.round(share * 100), 1), 99)}%`;
}

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const pair = (large, small, unit, lesser) => {
    const rest = Math.floor((whole % large) / small);
    return `${Math.floor(whole / large)} ${unit}${rest ? ` ${rest} ${lesser}` : ""}`;
  };
  if (whole < 60) return `${whole} s`;
  return whole < 3600 ? pair(60, 1, "min", "s") : whole < 86400 ? pair(3600, 60, "h", "min") : pair(86400, 3600, "d", "h");
}

const MOMENT = new Intl.DateTimeFormat(undefined, {month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23"});
export const moment = seconds => MOMENT.format(seconds * 1000);
