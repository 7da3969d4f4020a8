// What a reviewer decided: what it amounts to, keeping it in the browser, and the file that it downloads as.
// A review holds a verdict ("right", "wrong" or null), true or false for each proposal that was decided, by
// its index, and the ranges of missed words. It holds none of the users' text.
const UNREVIEWED = { verdict: null, decisions: {}, missed: [] };
const STORED_AS = `lettucedetect-review-1:${data.digest}:`;
const reviews = new Map();

// A labelled row needs its sources. With none, it would teach that the answer was checked against nothing.
const canBeReviewed = row => Boolean(row.source && row.answer.trim());
const reviewOf = row => reviews.get(row.row) ?? UNREVIEWED;

// What there is to accept or reject: the flags, and any labels that the row came with.
function proposalsOf(row) {
  const flags = flagsOf(row).map(({ start, end }) => ({ start, end, kind: "Flag" }));
  const isNew = label => !flags.some(flag => flag.start === label.start && flag.end === label.end);
  const labels = goldOf(row).filter(isNew).map(label => ({ ...label, kind: "Label" }));
  const { verdict, decisions } = reviewOf(row);
  return [...flags, ...labels]
    .filter(proposal => proposal.start < proposal.end)
    .map((proposal, index) => ({ ...proposal, index, accepted: verdict === "right" ? false : decisions[index] }));
}

function merged(ranges) {
  const joined = [];
  for (const { start, end } of [...ranges].sort((a, b) => a.start - b.start)) {
    const last = joined.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else joined.push({ start, end });
  }
  return joined;
}

// The verdict, the words that were found unsupported, and the proposals that are still open.
function outcomeOf(row) {
  const proposals = proposalsOf(row), { verdict, missed } = reviewOf(row);
  const chosen = merged([...proposals.filter(proposal => proposal.accepted), ...missed]);
  const isChosen = ({ start, end }) => chosen.some(range => range.start <= start && end <= range.end);
  return {
    verdict: chosen.length ? "wrong" : verdict,
    chosen,
    proposals,
    open: proposals.filter(proposal => proposal.accepted === undefined && !isChosen(proposal)),
  };
}

const isReviewed = row => reviews.has(row.row) && Boolean(outcomeOf(row).verdict);

// Words outside the labels count as supported. So while a proposal is open, only the verdict is given.
const isWhole = ({ verdict, chosen, open }) => verdict === "wrong" && (!chosen.length || open.length > 0);

function reviewLine(row) {
  const outcome = outcomeOf(row);
  const passages = row.passages.map(([, text]) => data.texts[text]);
  const fields = JSON.stringify({
    ...(row.source === "prompt" ? { prompt: passages[0] } : { context: passages, question: row.question }),
    answer: row.answer,
    labels: isWhole(outcome) ? [{ start: 0, end: Array.from(row.answer).length }] : outcome.chosen,
    granularity: isWhole(outcome) ? "answer" : "span",
  });
  // As in a file of results, all is ASCII, which no editor can save in a wrong encoding.
  const ascii = fields.replace(/[^ -~]/g, unit => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0"));
  return `${row.key.slice(0, -1)},${ascii.slice(1)}\n`;
}

function downloadReview() {
  const file = new Blob(data.rows.filter(isReviewed).map(reviewLine), { type: "application/jsonl" });
  const link = Object.assign(element("a"), { href: URL.createObjectURL(file), download: "review.jsonl" });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Each row has an entry of its own, so that two tabs don't overwrite each other's verdicts.
function saveReview(row, review) {
  reviews.set(row.row, review);
  withStorage(storage => {
    if (review === UNREVIEWED) storage.removeItem(STORED_AS + row.row);
    else storage.setItem(STORED_AS + row.row, JSON.stringify(review));
  });
}

// Returns the number of the row that the entry is about, or null if it is not this report's.
function takeStored(key, value) {
  if (!key?.startsWith(STORED_AS)) return null;
  const number = Number(key.slice(STORED_AS.length));
  reviews.set(number, JSON.parse(value) ?? UNREVIEWED);
  return number;
}

function loadReviews() {
  withStorage(storage => Object.entries(storage).forEach(([key, value]) => takeStored(key, value)));
}

// Storage can be full or switched off. The review then goes on, and the page says that it is not kept.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    $("unsaved").hidden = false;
  }
}
