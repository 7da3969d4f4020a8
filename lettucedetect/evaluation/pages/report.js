// The report: each row's card, and the filters and orders of their list.
function statusOf(row) {
  if ("error" in row) return "error";
  if (row.empty) return "empty";
  return row.spans.length ? "flagged" : "clean";
}

function slipOf(row) {
  if (statusOf(row) === "clean" && row.labelled === true) return "miss";
  if (statusOf(row) === "flagged" && row.labelled === false) return "false alarm";
  return null;
}

function sourcesOf(row) {
  const passages = row.passages.flatMap(([number, text]) => [
    row.source === "context" && element("div", "soft", passageName(row, number)),
    Object.assign(element("div", "text", data.texts[text]), { dir: "auto" }),
  ]);
  const title = row.source === "context" ? `Sources (${counted(row.passages.length, "passage")})` : "Sources";
  const details = element("details", "sources", element("summary", "", title), element("div", "passages", ...passages));
  details.open = $("sources").checked;
  return details;
}

function card(row) {
  const status = statusOf(row);
  const verdict = { error: "not scored", empty: "empty answer", flagged: "flagged", clean: "not flagged" }[status];
  const name = row.id ?? `row ${row.row}`;
  const node = element("article", `card ${status}`,
    element("div", "line",
      element("b", "", name),
      element("span", "soft", dotted("id" in row && `row ${row.row}`, data.groups.length && row.group, slipOf(row))),
      element("span", "status", dotted(verdict, isScored(row) && row.score?.toFixed(2))),
    ),
    row.question && element("div", "question soft", row.question),
    row.error && notice(row.error),
    row.bad_labels && notice(`Its labels can't be used: ${row.bad_labels}`),
    answerText(row),
    row.passages.length > 0 && sourcesOf(row),
    row.source && !row.passages.length && element("div", "soft", "This answer had no passages."),
    !row.source && row.answer.trim() && element("div", "soft", "It can't be reviewed without its sources."),
  );
  node.ariaLabel = name;
  if (canBeReviewed(row)) makeReviewable(node, row);
  return node;
}

const FILTERS = {
  "": () => true,
  "bad labels": row => "bad_labels" in row,
  "to review": row => canBeReviewed(row) && !isReviewed(row),
  reviewed: isReviewed,
};

// The lowest comes first. Rows that have no score come last.
const ORDERS = {
  worst: row => isScored(row) ? -(row.score ?? 0) : 1,
  uncertain: row => isScored(row) ? Math.abs((row.score ?? 0) - (data.threshold ?? 0.5)) : 2,
  file: row => row.row,
};

function listedRows() {
  const shown = $("show").value, rank = ORDERS[$("order").value];
  const passes = FILTERS[shown] ?? (row => shown === statusOf(row) || shown === slipOf(row));
  return data.rows.filter(row => passes(row) && ["", row.group].includes($("group").value)).sort((a, b) => rank(a) - rank(b));
}

function offerFilters() {
  if (data.accuracy) $("show").append(new Option("Misses", "miss"), new Option("False alarms", "false alarm"));
  if (data.rows.some(FILTERS["bad labels"])) $("show").append(new Option("Bad labels", "bad labels"));
  for (const { name } of data.groups) $("group").append(new Option(name, name));
  $("group").hidden = !data.groups.length;
}

document.title = $("name").textContent = `Hallucination report: ${data.name}`;
$("model").textContent = describeRun(data);
$("legend").hidden = !data.rows.some(row => row.gold?.length);
$("hint").hidden = !data.rows.some(row => row.sentences.length);
drawRate();
drawHistogram();
drawGroups();
if (data.accuracy) drawAccuracy(data.accuracy);
noteUnusedLabels();
offerFilters();
startReview();
startList({
  card,
  rows: listedRows,
  order: () => $("order").selectedOptions[0].text.toLowerCase(),
  names: row => [row.id, `row ${row.row}`].filter(Boolean),
  texts: row => [row.question, row.answer, row.error, ...(row.spans ?? []).map(typeOf)],
});
