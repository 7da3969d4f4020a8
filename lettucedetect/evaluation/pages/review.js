// The controls that review an answer, their keys, and the count of progress.
const QUOTED = 40;
const SELECTING = "Select words with the mouse, or with the arrow keys and Shift. Enter marks them, and Esc cancels.";
const rowOfCard = new WeakMap();
let lastCard = null;  // J and K lead back to it once the focus has left the list.

// `control` names the button within its card, for the keys and for keeping the focus.
function button(control, label, action, className = "", isPressed = null) {
  const node = element("button", className, label);
  node.dataset.control = control;
  if (isPressed !== null) node.ariaPressed = String(isPressed);
  node.addEventListener("click", action);
  return node;
}

function chip(row, kind, { start, end }, ...buttons) {
  const characters = Array.from(row.answer).slice(start, end);
  const quote = characters.slice(0, QUOTED).join("") + (characters.length > QUOTED ? "…" : "");
  const node = element("span", "chip", element("span", "soft", kind), element("bdi", "", `“${quote}”`), ...buttons);
  return Object.assign(node, { role: "group", ariaLabel: `${kind}: ${quote}` });
}

function describeOutcome(outcome) {
  const { verdict, chosen, open, proposals } = outcome;
  if (verdict === "right") return "Reviewed: right";
  if (!verdict) return proposals.length && !open.length ? "Is the rest right?" : "Not reviewed";
  if (!isWhole(outcome)) return `Reviewed: wrong in ${counted(chosen.length, "place")}`;
  if (!chosen.length) return "Reviewed: wrong as a whole";
  return `Reviewed: wrong as a whole, until you decide ${count(open.length)} more`;
}

function reviewControls(card, row, outcome) {
  const review = reviewOf(row);
  const change = changed => changeReview(card, changed);
  // Finding fault with an answer takes back a verdict that it is right.
  const faulted = { ...review, verdict: review.verdict === "right" ? null : review.verdict };

  const proposals = outcome.proposals.map(({ index, accepted, kind, ...range }) => {
    const decided = decision => ({ ...review.decisions, [index]: decision });
    return chip(row, kind, range,
      button(`accept ${index}`, "Accept", () => change({ ...faulted, decisions: decided(true) }), "bad", accepted === true),
      button(`reject ${index}`, "Reject", () => change({ ...review, decisions: decided(false) }), "plain", accepted === false),
    );
  });
  const missed = review.missed.map(range => {
    const remove = () => change({ ...review, missed: review.missed.filter(other => other !== range) });
    return chip(row, "Missed", range, button(`remove ${range.start}`, "Remove", remove));
  });

  const markWords = () => {
    const text = card.querySelector(".answer"), words = selectedWords(text, row.answer);
    if (words) return change({ ...faulted, missed: merged([...review.missed, words]) });
    card.querySelector(".verdict").textContent = SELECTING;
    selectByKeys(text, row.answer, markWords, () => drawReview(card));
  };
  const mark = button("mark", "Mark missed words", markWords);
  mark.addEventListener("mousedown", event => event.preventDefault());  // That would clear the selection.

  const chips = [...proposals, ...missed];
  return element("div", "review",
    chips.length > 0 && element("div", "line", ...chips),
    element("div", "line",
      element("span", "soft on-screen", "The answer is"),
      button("right", "Right", () => change({ ...UNREVIEWED, verdict: "right" }), "good", outcome.verdict === "right"),
      button("wrong", "Wrong", () => change({ ...review, verdict: "wrong" }), "bad", outcome.verdict === "wrong"),
      mark,
      review !== UNREVIEWED && button("clear", "Clear", () => change(UNREVIEWED)),
      element("span", "verdict soft", describeOutcome(outcome)),
    ),
  );
}

const controlIn = (card, name) => card.querySelector(`[data-control="${name}"]`);

// Draw a card's answer and controls anew. The focus stays on its control, or else in the card.
function drawReview(card) {
  const row = rowOfCard.get(card), outcome = outcomeOf(row);
  const focused = card.contains(document.activeElement) ? document.activeElement : null;
  const rejected = outcome.proposals.filter(proposal => proposal.accepted === false);
  card.querySelector(".answer").replaceWith(answerText(row, outcome.chosen, rejected));
  card.querySelector(".review").replaceWith(reviewControls(card, row, outcome));
  if (outcome.verdict) card.dataset.verdict = outcome.verdict;
  else delete card.dataset.verdict;
  if (focused && !focused.isConnected) (controlIn(card, focused.dataset.control) ?? card).focus({ preventScroll: true });
}

function changeReview(card, review) {
  saveReview(rowOfCard.get(card), review);
  getSelection().removeAllRanges();
  drawReview(card);
  if (!card.contains(document.activeElement)) card.focus({ preventScroll: true });
  drawProgress();
  $("spoken").textContent = card.querySelector(".verdict").textContent;
}

function makeReviewable(card, row) {
  rowOfCard.set(card, row);
  card.append(element("div", "review"));
  drawReview(card);
}

function drawProgress() {
  const total = data.rows.filter(canBeReviewed).length, done = data.rows.filter(isReviewed).length;
  $("reviewed").textContent = `${count(done)} of ${count(total)} reviewed`;
  Object.assign($("progress"), { max: Math.max(1, total), value: done });
  $("download").disabled = !done;
}

function focusNeighbour(card, isNext) {
  if (card && isNext && !card.nextElementSibling && !$("more").hidden) return $("more").click();
  const neighbour = isNext ? card?.nextElementSibling : card?.previousElementSibling;
  const target = neighbour ?? card ?? (lastCard?.isConnected ? lastCard : $("rows").firstElementChild);
  target?.focus({ preventScroll: true });
  target?.scrollIntoView({ block: "nearest" });
}

// A and X decide the proposal whose button has the focus if it is open, and otherwise the first open one.
function decideByKey(card, action) {
  const { open } = outcomeOf(rowOfCard.get(card));
  const buttons = open.map(({ index }) => controlIn(card, `${action} ${index}`));
  (buttons.find(node => node.parentElement.contains(document.activeElement)) ?? buttons[0])?.click();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input[type=search], select")) return;
  const key = event.key.toLowerCase(), card = event.target.closest("article");
  const control = { r: "right", w: "wrong", m: "mark", c: "clear" }[key];
  if (key === "j" || key === "k") focusNeighbour(card, key === "j");
  else if (key === "s" && card) card.querySelector(".sources")?.toggleAttribute("open");
  else if (!rowOfCard.has(card)) return;
  else if (key === "a" || key === "x") decideByKey(card, key === "a" ? "accept" : "reject");
  else if (control) controlIn(card, control)?.click();
  else return;
  event.preventDefault();
}

// A button stands out while there are selected words for it to mark.
function onSelection() {
  $("rows").querySelector(".primary")?.classList.remove("primary");
  const card = getSelection().anchorNode?.parentElement?.closest("article");
  if (rowOfCard.has(card) && selectedWords(card.querySelector(".answer"), rowOfCard.get(card).answer)) {
    controlIn(card, "mark").classList.add("primary");
  }
}

function onStoredElsewhere({ key, newValue }) {
  const number = takeStored(key, newValue);
  if (number === null) return;
  const card = [...$("rows").children].find(node => rowOfCard.get(node)?.row === number);
  if (card) drawReview(card);
  drawProgress();
}

function startReview() {
  loadReviews();
  drawProgress();
  $("download").addEventListener("click", downloadReview);
  $("rows").addEventListener("focusin", event => { lastCard = event.target.closest("article"); });
  document.addEventListener("keydown", onKey);
  document.addEventListener("selectionchange", onSelection);
  addEventListener("storage", onStoredElsewhere);
}
