// Building elements, and writing numbers. Strings only ever become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

/** An element, from its tag with any classes after dots: `el("td.number", {}, "5")`. */
function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = fill(document.createElement(tag), attributes, children);
  node.classList.add(...classes.filter(Boolean));
  return node;
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function show(parent, ...children) {
  parent.replaceChildren();
  return fill(parent, {}, children);
}

function card(id, title, hint, ...children) {
  return el("section.card", { id }, el("header", {}, el("h2", {}, title), hint), children);
}

const hint = (...text) => el("p.hint", {}, text);

function bar(share, colour) {
  const width = Math.min(Math.max(share || 0, 0), 1) * 100;
  return el("span.bar", {}, el("i", { style: `width:${width}%;--colour:${colour}` }));
}

/** Buttons of which one is pressed. `labels` has the text for each value. */
function choice(labels, current, choose) {
  const button = ([value, label]) =>
    el(
      "button",
      { "aria-pressed": String(value === current), onclick: () => choose(value) },
      label,
    );
  return el("span.choice", {}, Object.entries(labels).map(button));
}

/** Puts the `first` few items in `parent`, and returns a button that adds more, if there are any. */
function pager(parent, items, draw, first, noun) {
  const more = el("button.more", { onclick: () => extend(1000) });
  let shown = 0;
  function extend(count) {
    fill(parent, {}, items.slice(shown, (shown += count)).map(draw));
    if (shown >= items.length) return more.remove();
    return show(more, `Show more ${noun} (${whole(items.length - shown)} left)`);
  }
  return extend(first);
}

function longTable(headings, items, toRow, first, noun) {
  const body = el("tbody");
  const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), body);
  return [el("div.scroll", {}, table), pager(body, items, toRow, first, noun)];
}

const tooltip = el("div.tooltip", { hidden: "" });

function showTooltip(event, ...lines) {
  show(
    tooltip,
    lines.map((line) => line && el("div", {}, line)),
  ).hidden = false;
  const left = Math.min(
    event.clientX + 12,
    document.documentElement.clientWidth - tooltip.offsetWidth - 8,
  );
  Object.assign(tooltip.style, { left: `${left}px`, top: `${event.clientY + 16}px` });
}

const hideTooltip = () => void (tooltip.hidden = true);

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item)), 0);
const descending = (of) => (a, b) => of(b) - of(a);
const ratio = (part, total) => (total > 0 ? part / total : 0);

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const whole = (number) => WHOLE.format(number);
const counted = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
const figure = (number) =>
  number >= 99.95 ? whole(number) : String(Number(number.toPrecision(3)));

function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

/** `number` in the largest of `units`, each a thousand times the last, that it fills. */
function scaled(number, units, digits = figure) {
  const step = Math.min(Math.max(Math.floor(Math.log10(number * 1.0005) / 3), 0), units.length - 1);
  return `${digits(number / 1000 ** step)} ${units[step]}`.trimEnd();
}

const duration = (seconds, digits) =>
  seconds ? scaled(seconds * 1e9, ["ns", "µs", "ms", "s"], digits) : "0";
const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB", "TB", "PB"]);
const prefixed = (count, unit = "") =>
  scaled(
    count,
    ["", "k", "M", "G", "T", "P"].map((it) => it + unit),
  );
