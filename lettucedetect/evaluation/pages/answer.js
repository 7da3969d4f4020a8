// An answer's text, with its flags, its labels and its sentences' evidence.
// Offsets count code points, as Python does, so a text is cut as an array and never as a string.
const typeOf = span => [span.category, span.subcategory].filter(Boolean).join(" / ");
const holding = (ranges, at) => ranges.find(range => range.start <= at && at < range.end);
const goldOf = row => (row.gold ?? []).map(([start, end]) => ({ start, end }));
const openSentences = new WeakSet();

// The row's spans, less the space that a token begins with.
function flagsOf(row) {
  const characters = Array.from(row.answer ?? "");
  return (row.spans ?? []).map(span => {
    const spaces = characters.slice(span.start, span.end).findIndex(character => character.trim());
    return { ...span, start: span.start + Math.max(0, spaces) };
  });
}

// `chosen` is what a reviewer found unsupported, and `rejected` the flags that they did not agree with.
function answerText(row, chosen = [], rejected = []) {
  const characters = Array.from(row.answer ?? "");
  const flags = flagsOf(row), gold = goldOf(row), sentences = row.sentences ?? [];
  const cuts = [...flags, ...gold, ...sentences, ...chosen].flatMap(range => [range.start, range.end]);
  const edges = [...new Set([0, characters.length, ...cuts])].sort((a, b) => a - b);
  const text = element("div", row.partial ? "text answer partial" : "text answer");
  text.dir = "auto";
  const sentenceNodes = new Map();
  edges.slice(1).forEach((end, index) => {
    const start = edges[index], flag = holding(flags, start), sentence = holding(sentences, start);
    if (sentence && !sentenceNodes.has(sentence)) sentenceNodes.set(sentence, appendSentence(text, sentence, row));
    const parent = sentenceNodes.get(sentence) ?? text;
    const piece = parent.appendChild(element(flag ? "mark" : "span", "", characters.slice(start, end).join("")));
    piece.dataset.start = start;
    if (holding(gold, start)) piece.classList.add("gold");
    if (holding(chosen, start)) piece.classList.add("chosen");
    else if (flag && holding(rejected, start)) piece.classList.add("rejected");
    if (!flag) return;
    piece.style.setProperty("--shade", 0.12 + 0.33 * (flag.confidence ?? 1) ** 2);
    piece.title = [flag.confidence?.toFixed(2), flag.reasoning].filter(Boolean).join(": ");
    if (flag.end === end && typeOf(flag)) parent.append(element("span", "type", typeOf(flag)));
  });
  return text;
}

// A sentence shows its evidence just below itself.
function appendSentence(text, sentence, row) {
  const node = text.appendChild(element("span", "sentence"));
  Object.assign(node, { tabIndex: 0, role: "button" });
  node.dataset.control = `sentence ${sentence.start}`;
  let evidence = null;
  const show = isOpen => {
    node.ariaExpanded = String(isOpen);
    evidence?.remove();
    if (isOpen) {
      openSentences.add(sentence);
      evidence = evidenceOf(sentence, row);
      node.after(evidence);
    } else {
      openSentences.delete(sentence);
    }
  };
  node.addEventListener("click", () => {
    const endsASelection = getSelection().toString() && getSelection().containsNode(node, true);
    if (!endsASelection) show(!openSentences.has(sentence));
  });
  node.addEventListener("keydown", event => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    show(!openSentences.has(sentence));
  });
  show(openSentences.has(sentence));
  return node;
}

const passageName = (row, number) => row.source === "prompt" ? "Prompt" : `Passage ${number + 1}`;

function evidenceOf(sentence, row) {
  const lines = sentence.evidence.map(({ passage, path = [], text }) => {
    const place = [passageName(row, passage), ...path].join(" › ");
    return element("div", "", element("span", "soft", place), text);
  });
  const title = lines.length ? "Closest in the sources:" : "Nothing in the sources is close.";
  return element("div", "evidence", element("div", "soft", `Score ${sentence.score.toFixed(2)}. ${title}`), ...lines);
}
