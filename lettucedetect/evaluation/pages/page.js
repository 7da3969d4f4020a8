// The page's data, and what all its parts use. Users' text only ever goes into text nodes and attributes.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);

const percent = share => (100 * share).toFixed(1) + "%";
const count = number => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const dotted = (...parts) => parts.filter(Boolean).join(" · ");

// Children that are null or false are left out.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const notice = text => element("p", "notice", text);

function describeRun({ model, threshold }) {
  if (!model) return "The model and the threshold were not recorded.";
  return dotted(`Model: ${model}`, threshold != null && `threshold ${threshold}`);
}
