"use strict";
const PAGE = 100;
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const percent = share => (100 * share).toFixed(1) + "%";
const count = number => number.toLocaleString("en");
const typeOf = span => [span.category, span.subcategory].filter(Boolean).join(" / ");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// A sentence that shows its evidence just below itself.
function opening(sentence) {
  const node = Object.assign(element("span", "sentence"), { tabIndex: 0, role: "button", ariaExpanded: "false" });
  let shown = null;
  const toggle = () => {
    node.ariaExpanded = String(!shown);
    if (shown) return shown = shown.remove();
    const lines = sentence.evidence.map(found => element("div", "", element("span", "soft", `Passage ${found.passage + 1}`), found.text));
    const title = `Score ${sentence.score.toFixed(2)}. ${lines.length ? "Closest in the sources:" : "Nothing in the sources is close."}`;
    node.after(shown = element("div", "evidence", element("div", "soft", title), ...lines));
  };
  node.addEventListener("click", toggle);
  node.addEventListener("keydown", event => ["Enter", " "].includes(event.key) && (event.preventDefault(), toggle()));
  return node;
}

function marked(row) {
  const characters = Array.from(row.answer ?? "");  // Offsets count code points, not UTF-16 units.
  const gold = row.gold ?? [], sentences = row.sentences ?? [], opened = new Map();
  const spans = (row.spans ?? []).map(s => ({ ...s, start: s.start + Math.max(0, s.text.search(/\S/)) }));
  const edges = [...new Set([0, characters.length, ...gold.flat(), ...[...spans, ...sentences].flatMap(s => [s.start, s.end])])];
  const text = element("div", "text answer" + (row.partial ? " partial" : ""));
  text.dir = "auto";
  edges.sort((a, b) => a - b).slice(1).forEach((end, index) => {
    const start = edges[index], [span, sentence] = [spans, sentences].map(all => all.find(s => s.start <= start && start < s.end));
    if (sentence && !opened.has(sentence)) opened.set(sentence, text.appendChild(opening(sentence)));
    const parent = opened.get(sentence) ?? text, isGold = gold.some(([from, to]) => from <= start && start < to);
    const piece = element(span ? "mark" : "span", isGold ? "gold" : "", characters.slice(start, end).join(""));
    parent.append(piece);
    if (!span) return;
    piece.style.setProperty("--shade", 0.1 + 0.4 * (span.confidence ?? 1) ** 2);
    piece.title = [span.confidence?.toFixed(2), span.reasoning].filter(Boolean).join(": ");
    if (span.end === end && typeOf(span)) parent.append(element("span", "type", typeOf(span)));
  });
  return text;
}

// Show the rows that pass the controls, a page at a time.
function list(card, passes, order) {
  let matching = [];
  const showMore = () => {
    const shown = $("rows").children.length;
    $("rows").append(...matching.slice(shown, shown + PAGE).map(card));
    $("more").hidden = shown + PAGE >= matching.length;
    $("shown").textContent = `Showing ${count($("rows").children.length)} of ${count(matching.length)}, ${order}.`;
  };
  const filter = () => {
    const wanted = $("search").value.toLowerCase();
    matching = data.rows.filter(row => passes(row) && row.words.includes(wanted));
    $("rows").replaceChildren();
    showMore();
  };
  document.querySelector(".controls").addEventListener("input", filter);
  $("more").addEventListener("click", showMore);
  filter();
}

$("model").textContent = data.model ? `Model: ${data.model}` + (data.threshold == null ? "" : ` · threshold ${data.threshold}`) : "The model and the threshold were not recorded.";
